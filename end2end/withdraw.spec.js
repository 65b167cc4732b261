import { CONFIRMED, confirm, expect, isLive, open, test, visit } from "./fixtures.js";

const TITLE = "This post went out too early";
const SLUG = "published-too-early";

async function expectPublished(demo, isPublished) {
  for (const locale of ["en", "de"]) {
    for (const query of ["", "?utm_source=x"]) {
      const article = await visit(`${demo.site}/${locale}/blog/${SLUG}${query}`);
      expect(article.status).toBe(isPublished ? 200 : 404);
      const index = await visit(`${demo.site}/${locale}${query}`);
      expect(index.text).toContain("the-lost-purge");
      expect(index.text.includes(SLUG)).toBe(isPublished);
    }
  }
  expect((await visit(`${demo.site}/_purgeboard/snapshots/posts`)).text.includes(SLUG)).toBe(isPublished);
}

async function withdrawAndRestore(page, demo) {
  await expectPublished(demo, true);
  expect((await visit(`${demo.site}/de/blog/${SLUG}`)).cache).toContain("hit");

  await open(page, "Posts");
  await page.getByRole("link", { name: `Withdraw ${TITLE}` }).click();
  await expect(page.getByRole("heading", { name: /^Reaches 4 of/ })).toBeVisible();
  await confirm(page, "Withdraw post", "Embargoed until Monday");
  await expectPublished(demo, false);

  await open(page, "Busts");
  await page.getByRole("link", { name: /^Withdrawal/ }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(/^Withdrawal/);
  await expect(page.getByText("Embargoed until Monday")).toBeVisible();
  await expect(page.getByRole("link", { name: "admin", exact: true })).toBeVisible();
  await expect(page.getByRole("row", { name: /withdraw_hook.*upstream.*confirmed/ })).toBeVisible();
  await expect(page.getByRole("row", { name: /demo.*replica.*confirmed/ })).toBeVisible();
  await expect(page.getByRole("heading", { name: /\d pages removed/ })).toBeVisible();

  await page.getByRole("link", { name: "Restore", exact: true }).click();
  await confirm(page, "Restore post", "It is Monday");
  await expectPublished(demo, true);
}

test("an operator withdraws a post, restores it, and sees an outage drawn", async ({ operator: page, demo }) => {
  await isLive(page);
  await withdrawAndRestore(page, demo);

  await open(page, "Outages");
  await expect(page.getByText("No outage was recorded")).toBeVisible();
  const origin = await page.context().newPage();
  await origin.goto(demo.switch);
  await origin.getByRole("button", { name: "Break the origin" }).click();
  await page.bringToFront();
  await expect(page.getByRole("row", { name: /origin of blog.*open.*503/ })).toBeVisible();
  await expect(page.locator('.timeline .wide rect[fill="#D03030"]')).toBeVisible();

  await origin.getByRole("button", { name: "Repair the origin" }).click();
  await page.bringToFront();
  await expect(page.getByRole("row", { name: /origin of blog.*ended/ })).toBeVisible();
});

test.describe("with scripts off", () => {
  test.use({ javaScriptEnabled: false });

  test("an operator withdraws a post and restores it", ({ operator, demo }) => withdrawAndRestore(operator, demo));
});

for (const javaScriptEnabled of [true, false]) {
  test.describe(`a pasted table, with scripts ${javaScriptEnabled ? "on" : "off"}`, () => {
    test.use({ javaScriptEnabled });

    test("is withdrawn, and no mistake loses what was typed", async ({ operator: page, demo }) => {
      const table = "Takedowns, March\n\nTitle\tURL\tNotes\nTags\t/en/blog/tags\tAsk legal, see /about\nDraft\t\t\n";
      const [urls, reason, status] = ["URLs to block", /^Reason/, "Answer with"].map((label) => page.getByLabel(label));
      const press = (name) => page.getByRole("button", { name }).click();
      await page.goto(`${demo.console}/purge?action=withdraw`);
      if (javaScriptEnabled) await isLive(page);
      await urls.fill(table);
      await press("Preview");
      await expect(page.getByText('URLs, line 5 has no URL: "Draft"')).toBeVisible();
      await reason.fill("Court order");
      await status.selectOption("451");

      const mistaken = `${table}Second\tde/blog/tags\t`;
      await urls.fill(mistaken);
      await press("Withdraw 1 URL");
      await expect(page.getByText("The form was changed after its preview.")).toBeVisible();
      await (javaScriptEnabled ? press("Preview") : page.getByRole("link", { name: "Return to the form" }).click());
      await expect(page.getByText("URLs, line 6:")).toBeVisible();
      await expect(urls).toHaveValue(mistaken);

      await urls.fill(`${table}#2\t/de/blog/tags\t`);
      await press("Preview");
      await expect(reason).toHaveValue("Court order");
      await expect(status).toHaveValue("451");
      await press("Withdraw 2 URLs");
      await expect(page.getByText(CONFIRMED)).toBeVisible();
      for (const locale of ["en", "de"]) expect((await visit(`${demo.site}/${locale}/blog/tags`)).status).toBe(451);
    });
  });
}

test("a withdrawal can be done by keyboard alone", async ({ operator: page, demo }) => {
  const tabTo = async (control) => {
    await expect(control).toBeVisible();
    for (let presses = 0; !(await control.evaluate((element) => element === document.activeElement)); presses++) {
      expect(presses).toBeLessThan(60);
      await page.keyboard.press("Tab");
    }
  };
  await isLive(page);
  for (const name of ["Posts", `Withdraw ${TITLE}`]) {
    await tabTo(page.getByRole("link", { name, exact: true }));
    await page.keyboard.press("Enter");
  }
  await tabTo(page.getByLabel(/^Reason/));
  await page.keyboard.type("No mouse\n");
  await expect(page.getByText(/^Confirmed in/)).toBeVisible();
  await expectPublished(demo, false);
});
