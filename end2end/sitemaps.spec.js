import { expect, isLive, open, test, visit } from "./fixtures.js";

test("an operator has a sitemap kept warm, and sees a withdrawal leave it", async ({ operator: page, demo }) => {
  await open(page, "Sitemaps");
  await isLive(page);
  await page.getByLabel("Sitemap", { exact: true }).fill("/sitemap.xml");
  await page.getByLabel("Its pages").selectOption("true");
  await page.getByRole("button", { name: "Walk", exact: true }).click();
  await expect(page.getByText("pages are kept warm")).toBeVisible();
  await expect(page.getByText("12 (100")).toBeVisible();

  expect((await visit(`${demo.site}/sitemap.xml`)).text).toContain("/blog/tags");
  await demo.api("POST", "/withdrawals", { urls: ["/en/blog/tags", "/de/blog/tags"] });
  expect((await visit(`${demo.site}/sitemap.xml`)).text).not.toContain("/blog/tags");
  await expect(page.getByText("10 (83")).toBeVisible();
});

test("an operator reads a snapshot's diff, and rebuilds it", async ({ operator: page, demo }) => {
  await open(page, "Snapshots");
  await isLive(page);
  await demo.api("PUT", "/posts/new", { title: "<b>New</b>", urls: ["/new"] });
  const posts = async () => (await demo.api("GET", "/snapshots")).items.find(({ name }) => name === "posts");
  await expect.poll(async () => (await posts()).recent[0]?.diff.join()).toContain("New");
  const before = await posts();
  await page.getByLabel(`Diff of ${before.recent[0].revision}`).click();
  await expect(page.getByText('"title":"<b>New</b>"')).toBeVisible();

  await page.getByRole("button", { name: "Rebuild posts" }).click();
  await expect.poll(async () => (await posts()).replicas[0].built_at).not.toBe(before.replicas[0].built_at);
});
