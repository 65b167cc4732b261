import { expect, isLive, test } from "./fixtures.js";

const LIVE = ["/", "/busts", "/posts", "/store", "/store?show=pages", "/routes", "/outages", "/snapshots", "/replicas"];
const FORMS = ["/access", "/account", "/purge?action=withdraw&post=query-strings", "/purge?tags=posts"];

// With SCREENSHOTS set to a folder, each page is saved there to be looked at.
for (const [width, colorScheme] of [[1440, "light"], [390, "dark"]]) {
  test.describe(`at ${width} px`, () => {
    test.use({ viewport: { width, height: 900 }, colorScheme });

    test("every page loads directly, hydrates and fits", async ({ operator: page, demo }) => {
      const flip = () => fetch(demo.switch, { method: "POST" });
      const outages = async () => (await demo.api("GET", "/outages")).items;
      await flip();
      await expect.poll(outages).toHaveLength(1);
      await flip();
      await demo.api("POST", "/busts", { tags: ["pricing"], mode: "stale", reason: "New prices" });
      await expect.poll(async () => (await outages())[0].ended_at).toBeTruthy();
      const receipt = await demo.api("POST", "/withdrawals", { post: "published-too-early", reason: "Embargoed until Monday" });

      for (const path of [...LIVE, `/busts/${receipt.id}`, ...FORMS]) {
        expect((await page.goto(demo.console + path)).status(), path).toBe(200);
        await (FORMS.includes(path) ? page.waitForLoadState("networkidle") : isLive(page));
        expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(width);
        if (process.env.SCREENSHOTS) {
          const name = path.replace(receipt.id, "receipt").replace(/\W+/g, "-");
          await page.screenshot({ path: `${process.env.SCREENSHOTS}/${width}${name}.png`, fullPage: true });
        }
      }
    });
  });
}
