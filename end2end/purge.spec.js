import { confirm, expect, isLive, open, serve, test, visit } from "./fixtures.js";

test("an operator finds a tag's pages and purges them", async ({ operator: page, demo }) => {
  const [before] = await Promise.all(["en", "de"].map((locale) => visit(`${demo.site}/${locale}/blog/tags`)));
  await open(page, "Store");
  await page.getByRole("link", { name: "post:tags", exact: true }).click();
  await expect(page.getByRole("row", { name: /\/de\/blog\/tags.*fresh/ })).toBeVisible();

  await page.getByRole("link", { name: "Purge this tag" }).click();
  await confirm(page, "Purge 2 pages", "A typo");
  await expect(page.getByRole("heading", { name: "2 pages removed" })).toBeVisible();
  expect((await visit(`${demo.site}/en/blog/tags`)).text).not.toBe(before.text);
});

test("a pasted list with a mistake is refused, and stays in the form", async ({ operator: page }) => {
  await page.getByRole("link", { name: "Purge", exact: true }).click();
  await page.getByLabel(/^URLs/).fill("/en,\nde");
  await page.getByRole("button", { name: "Preview" }).click();
  await expect(page.getByRole("alert")).toContainText('URLs, line 2: "de" is not one or more URLs');
  await expect(page.getByLabel(/^URLs/)).toHaveValue("/en,\nde");
});

test("a pasted table is purged, and Enter confirms it", async ({ operator: page, demo }) => {
  await page.getByRole("link", { name: "Purge", exact: true }).click();
  await page.getByLabel(/^URLs/).fill('Title,URL,Notes\nHome,/en,"Two\nlines"\n#1 tip,/de,see /fr');
  await page.getByRole("button", { name: "Preview" }).click();
  await page.getByLabel(/^Reason/).fill("A typo");
  await page.keyboard.press("Enter");
  await expect(page.getByText(/^Confirmed in/)).toBeVisible();
  expect((await demo.api("GET", "/busts")).items[0]).toMatchObject({ urls: ["/en", "/de"], reason: "A typo" });
});

test("a URL with a comma is purged from its own page", async ({ operator: page, demo }) => {
  await page.goto(`${demo.console}/inspect?url=/img/w_1,h_2/a.jpg`);
  await page.getByRole("link", { name: "Purge", exact: true }).last().click();
  await confirm(page, "Purge 0 pages", "A wrong crop");
  expect((await demo.api("GET", "/busts")).items[0].urls).toEqual(["/img/w_1,h_2/a.jpg"]);
});

test("markup in a tag, URL or reason stays text", async ({ operator: page, demo }) => {
  const markup = "</title></textarea></script><img/src=x/onerror=alert(1)>";
  const receipt = await demo.api("POST", "/busts", { tags: [markup], urls: [`/${markup}`], reason: markup });
  for (const path of [`/busts/${receipt.id}`, "/busts", "/", `/purge?tags=${encodeURIComponent(markup)}`]) {
    await page.goto(demo.console + path);
    await expect(page.getByRole("link", { name: markup, exact: true }).first()).toBeVisible();
    await expect(page.locator("img")).toHaveCount(0);
  }
  await expect(page.getByRole("textbox", { name: "Tags" })).toHaveValue(markup);
  await page.goto(`${demo.console}/store?tag=${encodeURIComponent(markup)}`);
  await expect(page.getByRole("heading", { level: 1 })).toContainText(markup);
  await expect(page.locator("img")).toHaveCount(0);
});

test("a new bust appears by itself, and a half-typed filter stays", async ({ operator: page, demo }) => {
  await open(page, "Busts");
  await isLive(page);
  await page.getByLabel("Actor").fill("half typ");
  await demo.api("POST", "/flushes", { reason: "From a deploy" });
  await expect(page.getByText("From a deploy")).toBeVisible();
  await expect(page.getByLabel("Actor")).toHaveValue("half typ");
  await expect(page.getByLabel("Actor")).toBeFocused();
});

test("markup in a replica's name stays text in the timeline", async ({ page }) => {
  const markup = '"></title></a><img/src=x/onerror=alert(1)>';
  const server = await serve("origin = 'http://127.0.0.1:1'", "--replica", markup);
  try {
    await visit(server.site);
    await server.signIn(page, "/outages");
    await expect(page.locator(".timeline .wide title").first()).toContainText(`${markup} started`);
    await expect(page.locator(".timeline .wide text", { hasText: markup }).first()).toBeVisible();
    await expect(page.locator("img")).toHaveCount(0);
  } finally {
    await server.stop();
  }
});
