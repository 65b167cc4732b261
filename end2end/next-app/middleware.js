// On the edge runtime, which must build beside the handler.
export const config = { matcher: "/members" };

export function middleware(request) {
  if (!request.cookies.has("member")) return Response.redirect(new URL(request.nextUrl.basePath || "/", request.url), 307);
}
