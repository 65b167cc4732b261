import { redirect } from "@sveltejs/kit";

import { sessions } from "$lib/sessions.js";

export function handle({ event, resolve }) {
  event.locals.member = sessions.get(event.cookies.get("session"));
  if (event.route.id === "/members" && !event.locals.member) redirect(303, "/sign-in");
  return resolve(event);
}
