// The trace in the console: its preview, its receipt, and the searches that use the same knowledge.
import { confirm, expect, isLive, open, test, visit } from "./fixtures.js";

const ARTICLE = "/en/blog/tags";
const [PRINT_VIEW, TRANSLATION] = [`${ARTICLE}/print`, "/de/blog/tags"];
/** Their boxes of related posts link to it. */
const RELATED = ["/en/blog/published-too-early", "/en/blog/the-lost-purge"];

const rowOf = (page, url) => page.getByRole("row").filter({ has: page.getByRole("link", { name: url, exact: true }) });
const statusOf = async (demo, path) => (await visit(demo.site + path)).status;

/** The demo's own visitors come by chance, so this stores each page that matters. */
const fillStore = (demo) => Promise.all(["/en", "/en/feed.xml", ARTICLE, PRINT_VIEW, TRANSLATION, ...RELATED].map((path) => visit(demo.site + path)));

test("a preview shows copies and mentions, and adds a translation", async ({ operator: page, demo }) => {
  await fillStore(demo);
  await page.goto(`${demo.console}/purge?action=withdraw&urls=${ARTICLE}`);
  await expect(page.getByRole("heading", { name: /^This page, 1 copy, \d mentions, 1 translation$/ })).toBeVisible();
  await expect(rowOf(page, PRINT_VIEW)).toContainText("copy");
  await expect(rowOf(page, "/en")).toContainText("a link, the title and the text");
  expect(await statusOf(demo, PRINT_VIEW)).toBe(200);

  await page.getByRole("link", { name: `Add ${TRANSLATION}` }).click();
  await expect(page.getByRole("heading", { name: /^2 pages, 2 copies/ })).toBeVisible();
  await confirm(page, "Withdraw 2 URLs", "Wrong figures");
  await expect(page.getByText("and no mention is left")).toBeVisible();
  await expect(rowOf(page, `${TRANSLATION}/print`).filter({ hasText: "copy, blocked" })).toBeVisible();
});

test("mentions that stay are checked again, blocked or accepted", async ({ operator: page, demo }) => {
  await fillStore(demo);
  // The demo's hook unpublishes only articles, so all that shows this print view stays.
  const { id } = await demo.api("POST", "/withdrawals", { urls: [PRINT_VIEW] });
  const receipt = () => demo.api("GET", `/busts/${id}`);
  await page.goto(`${demo.console}/busts/${id}`);
  await isLive(page);
  await visit(`${demo.site}/en/search?q=page`);
  await expect(page.getByText("It is still mentioned on 6 pages.")).toBeVisible();

  const askedAt = Date.now();
  await page.getByRole("button", { name: "Check again" }).click();
  await expect.poll(async () => Date.parse((await receipt()).verification?.probes[0].at)).toBeGreaterThan(askedAt);

  await page.getByLabel(`Block ${ARTICLE} too`).click();
  await page.getByRole("button", { name: `Block ${ARTICLE}`, exact: true }).click();
  await expect.poll(() => statusOf(demo, ARTICLE)).toBe(404);
  // A feed leaves out what is blocked.
  await expect(page.getByText("It is still mentioned on 4 pages.")).toBeVisible();
  for (const url of ["/en", ...RELATED, "/en/search?q=page"]) {
    await page.getByLabel(`Accept ${url}`, { exact: true }).click();
    await rowOf(page, url).getByLabel("Why it may stay").fill("Only a teaser");
    await rowOf(page, url).getByRole("button", { name: "Accept this mention" }).click();
    await expect(rowOf(page, url).filter({ hasText: /Only a teaser.*accepted/ })).toBeVisible();
  }
  await expect(page.getByText("What was accepted or not withdrawn is still reachable")).toBeVisible();
  expect([(await receipt()).state, await statusOf(demo, "/en")]).toEqual(["verified", 200]);
});

test("pages are found by their text or their links, and purged or withdrawn from there", async ({ operator: page, demo }) => {
  await fillStore(demo);
  await open(page, "Search");
  await page.getByLabel("Text").fill("BOTH INDEXES carry");
  await page.getByRole("button", { name: "Search" }).click();
  await expect(page.getByRole("heading", { name: "4 pages" })).toBeVisible();
  await expect(rowOf(page, PRINT_VIEW).getByRole("mark")).toHaveText("Both indexes carry");
  await page.getByRole("link", { name: "Purge these" }).click();
  await expect(page.getByLabel(/^URLs/)).toHaveValue(["/en", ARTICLE, PRINT_VIEW, "/en/feed.xml"].join("\n"));
  await confirm(page, "Purge 4 pages", "A typo");

  await fillStore(demo);
  await page.goto(`${demo.console}/inspect?url=${ARTICLE}`);
  const linking = page.locator("section", { has: page.getByRole("heading", { name: "Pages that link to it" }) });
  await expect(linking.locator("td:first-child a")).toHaveText([TRANSLATION, "/en", ...RELATED, "/en/feed.xml"]);
  await page.getByRole("link", { name: "Search for all" }).click();
  await expect(page.getByLabel("Links to")).toHaveValue(ARTICLE);
  await page.getByRole("link", { name: `Withdraw ${TRANSLATION}`, exact: true }).click();
  await confirm(page, "Withdraw 1 URL", "A wrong translation");
  expect(await statusOf(demo, TRANSLATION)).toBe(404);
});

test("a purge can take the pages that link to its URL", async ({ operator: page, demo }) => {
  await fillStore(demo);
  const texts = () => Promise.all(["/en", "/de"].map(async (path) => (await visit(demo.site + path)).text));
  const [english, german] = await texts();
  await page.goto(`${demo.console}/purge?urls=${ARTICLE}`);
  await isLive(page);
  await page.getByLabel("Also the pages that link to these URLs").check();
  await page.getByRole("button", { name: "Preview" }).click();
  await confirm(page, "Purge 6 pages", "A new title");
  await expect(page.getByText("and the pages that link to them")).toBeVisible();
  expect(await texts()).toEqual([expect.not.stringContaining(english), german]);
});
