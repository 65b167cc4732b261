import { expect } from "../fixtures.js";
import { test as base } from "../visitors.js";
import { startWordPress } from "./site.js";

export const test = base.extend({
  /** One site for all the tests of a worker, so a test changes only the posts and users that it adds. */
  wordpress: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const wordpress = await startWordPress();
      await use(wordpress);
      await wordpress.stop();
    },
    { scope: "worker", timeout: 120_000 },
  ],

  origin: ({ wordpress }, use) => use(wordpress.url),

  gateway: async ({ gateway, wordpress }, use) => {
    await wordpress.setPublicUrl(gateway.site);
    await use(gateway);
  },
});

export async function signIn(page, { name, password }) {
  await page.goto("/wp-login.php");
  // The form moves the focus to this field a moment after it loads.
  await expect(page.getByLabel("Username or Email Address")).toBeFocused();
  await page.getByLabel("Username or Email Address").fill(name);
  await page.getByLabel("Password", { exact: true }).fill(password);
  await page.getByRole("button", { name: "Log In" }).click();
  await expect(page.getByRole("heading", { name: "Dashboard", level: 1 })).toBeVisible();
}
