import { readFileSync } from "node:fs";

import { expect, isLive, open, test, visit } from "./fixtures.js";

test("an operator sorts tags, inspects a page, and reads its body as text", async ({ operator: page, demo }) => {
  for (const path of ["", "/blog/tags", "/blog/stale-pages"]) await visit(`${demo.site}/en${path}`);
  await open(page, "Store");
  await page.getByLabel("Sort by").selectOption("pages");
  await page.getByRole("button", { name: "Find" }).click();
  await expect(page.locator("tbody tr").first()).toContainText("locale:");

  // The demo's visitors move the rows, so the click is not aimed by position.
  for (const name of ["locale:en", "/en/blog/tags"]) await page.getByRole("link", { name, exact: true }).dispatchEvent("click");
  await expect(page.getByRole("row", { name: /demo hit A fresh copy/ })).toBeVisible();
  await expect(page.getByText("/{locale}/blog/{slug}")).toBeVisible();
  await expect(page.locator("pre").last()).toContainText("<h1>One tag, many pages</h1>");

  await demo.api("POST", "/withdrawals", { post: "tags", reason: "Seen from Inspect" });
  await expect(page.getByRole("row", { name: /demo blocked/ })).toBeVisible();
  await expect(page.getByText("Seen from Inspect")).toBeVisible();
});

test("a page whose refresh fails is listed as stuck, with its error", async ({ operator: page, demo }) => {
  await visit(`${demo.site}/pricing`);
  await fetch(demo.switch, { method: "POST" });
  await demo.api("POST", "/busts", { tags: ["pricing"], mode: "stale" });
  await visit(`${demo.site}/pricing`);
  await open(page, "Store");
  await page.getByRole("link", { name: "Stuck stale" }).click();
  await expect(page.getByRole("row", { name: /^\/pricing 200.*Last refresh: answered 503.*stale/ })).toBeVisible();
});

test("an auditor filters busts in the address, and exports them", async ({ operator: page, demo }) => {
  await demo.api("POST", "/busts", { urls: ["/en"], reason: "=Wanted" });
  await demo.api("POST", "/busts", { urls: ["/de"], reason: "Another" });
  await open(page, "Busts");
  await isLive(page);
  await page.getByLabel("URL").fill("/en/");
  await page.getByLabel("From (UTC)").fill("2020-01-01T00:00");
  await page.getByRole("button", { name: "Filter" }).click();
  await expect(page).toHaveURL(/\/busts\?url=%2Fen%2F&since=2020-01-01T00%3A00$/);
  await expect(page.locator("tbody tr")).toHaveCount(1);

  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Export CSV" }).click()]);
  const lines = readFileSync(await download.path(), "utf8").trim().split("\r\n");
  expect(lines).toEqual([expect.stringContaining("reason"), expect.stringContaining(`"'=Wanted"`)]);
});
