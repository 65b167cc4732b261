import { redirect } from "@sveltejs/kit";

import { sessions } from "$lib/sessions.js";

export const actions = {
  async default({ request, cookies }) {
    const session = crypto.randomUUID();
    sessions.set(session, (await request.formData()).get("name"));
    cookies.set("session", session, { path: "/", secure: false });
    redirect(303, "/members");
  },
};
