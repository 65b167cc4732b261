// On the edge runtime, which must build beside the handler.
export const config = { matcher: "/moved" };

export function middleware(request) {
  return Response.redirect(new URL(request.nextUrl.basePath || "/", request.url));
}
