import AxeBuilder from "@axe-core/playwright";

import { expect, isLive, test } from "./fixtures.js";

const PAGES = [
  ...["/", "/busts", "/posts", "/store", "/store?show=pages", "/inspect?url=/pricing?currency=eur", "/routes", "/outages"],
  ...["/snapshots", "/sitemaps", "/replicas", "/access", "/account", "/purge?action=withdraw&post=query-strings", "/purge?tags=posts"],
  ...["/search", "/search?text=purge", "/purge?action=withdraw&urls=/en/blog/tags"],
];

// With SCREENSHOTS set to a folder, each page is saved there to be looked at.
for (const [width, colorScheme] of [[1440, "light"], [1440, "dark"], [390, "light"], [390, "dark"]]) {
  test.describe(`at ${width} px, ${colorScheme}`, () => {
    test.use({ viewport: { width, height: 900 }, colorScheme });

    test("every page loads directly, hydrates, fits and passes axe", async ({ operator: page, demo }) => {
      // Axe takes seconds on each of twenty pages.
      test.slow();
      const flip = () => fetch(demo.switch, { method: "POST" });
      const outages = async () => (await demo.api("GET", "/outages")).items;
      await flip();
      await expect.poll(outages).toHaveLength(1);
      await flip();
      await demo.api("POST", "/busts", { tags: ["pricing"], mode: "stale", reason: "New prices" });
      await expect.poll(async () => (await outages())[0].ended_at).toBeTruthy();
      const receipt = await demo.api("POST", "/withdrawals", { post: "published-too-early", reason: "Embargoed until Monday" });

      await expect.poll(async () => (await demo.api("GET", `/busts/${receipt.id}`)).state).toBe("verified");

      for (const path of [...PAGES, `/busts/${receipt.id}`, `/incidents/${(await outages())[0].incident}`]) {
        expect((await page.goto(demo.console + path)).status(), path).toBe(200);
        await isLive(page);
        const { violations } = await new AxeBuilder({ page }).options({ resultTypes: ["violations"] }).analyze();
        const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
        expect(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), path).toEqual([]);
        expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(width);
        if (process.env.SCREENSHOTS) {
          const name = path.replace(receipt.id, "receipt").replace(/\W+/g, "-");
          await page.screenshot({ path: `${process.env.SCREENSHOTS}/${width}-${colorScheme}${name}.png`, fullPage: true });
        }
      }
    });
  });
}
