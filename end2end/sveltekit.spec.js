// A real SvelteKit app behind the gateway.
import { execFileSync } from "node:child_process";

import { startCms } from "./cms.js";
import { answers, freePort, startDaemon } from "./daemons.js";
import { expect } from "./fixtures.js";
import { HIT, campaignQueries, test as base, visitAsStranger, visitUntilHit, watchCacheStatus } from "./visitors.js";

const APP = `${import.meta.dirname}/sveltekit-app`;
const VITE = `${import.meta.dirname}/node_modules/vite/bin/vite.js`;
const ARTICLE = "/blog/bridge";
/** As the router asks for it. The digits say that it has the layout's data and needs the page's. */
const ARTICLE_DATA = `${ARTICLE}/__data.json?x-sveltekit-invalidated=01`;

const test = base.extend({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  cms: async ({}, use) => {
    const cms = await startCms();
    await use(cms);
    cms.stop();
  },

  origin: async ({ cms }, use) => {
    const port = await freePort();
    const origin = `http://127.0.0.1:${port}`;
    // A form action is refused unless these tell the app the address that the browser used.
    const proxyHeaders = { PROTOCOL_HEADER: "x-forwarded-proto", HOST_HEADER: "x-forwarded-host" };
    const env = { HOST: "127.0.0.1", PORT: port, CMS: cms.url, ...proxyHeaders };
    const app = await startDaemon(["node", ".svelte-kit/server"], { cwd: APP, env, isReady: () => answers(origin) });
    await use(origin);
    await app.stop("SIGKILL");
  },
});

/** Loads a page, and waits until links are the router's to follow. */
async function enter(page, path) {
  await page.goto(path);
  await expect(page.locator("body")).toHaveAttribute("data-hydrated");
  await page.evaluate(() => (window.neverReloaded = true));
}

async function navigateInApp(page, link, heading) {
  await page.getByRole("link", { name: link }).click();
  await expect(page.getByRole("heading")).toHaveText(heading);
  expect(await page.evaluate(() => window.neverReloaded)).toBe(true);
}

const versionIn = ({ text }) => text.match(/The \w+ article, (v\d+)/)?.[1];

test.beforeAll(() => {
  test.setTimeout(300_000);
  execFileSync("node", [VITE, "build", "--logLevel", "error"], { cwd: APP });
});

test("readers with everyday cookies and campaign links share a page and its data", async ({ gateway, cms }) => {
  for (const [link, version] of [[`${ARTICLE}?`, "v1"], [`${ARTICLE_DATA}&`, "v2"]]) {
    await visitAsStranger(`${gateway.site}${link}utm_source=first-reader`);
    for (const query of campaignQueries()) {
      const answer = await visitAsStranger(gateway.site + link + query);
      expect([answer.cache, versionIn(answer)], link + query).toEqual([expect.stringMatching(HIT), version]);
    }
  }
  expect(cms.asked).toEqual({ "/bridge": 2 });
});

test("a second browser loads the app and navigates in it on hits alone", async ({ newVisitor }) => {
  const read = async (page, query) => {
    await enter(page, `/?${query}`);
    await navigateInApp(page, "Bridge", "The bridge article, v1");
  };
  const [newsletter, social] = campaignQueries();
  await read(await newVisitor(), newsletter);

  const second = await newVisitor();
  const statuses = watchCacheStatus(second);
  await read(second, social);
  expect(Object.keys(statuses)).toEqual(expect.arrayContaining(["/", `${ARTICLE}/__data.json`]));
  expect(Object.entries(statuses).filter(([, status]) => !HIT.test(status))).toEqual([]);
});

test("a member signs in by a form action, and strangers get nothing of the member's", async ({ gateway, newVisitor }) => {
  const member = await newVisitor();
  await enter(member, "/");
  await navigateInApp(member, "Members", "Sign in");
  await member.getByLabel("Name").fill("subscriber");
  await member.getByRole("button", { name: "Sign in" }).click();
  await expect(member.getByRole("heading")).toHaveText("For members only");
  await gateway.bust("/flushes", {});

  // In the first round the member meets an empty store, and in the second the strangers' copies.
  for (let round = 0; round < 2; round++) {
    for (const path of ["/", ARTICLE, `${ARTICLE}/__data.json`]) {
      expect(await (await member.request.get(path)).text(), path).toContain("subscriber");
      for (const { text } of await visitUntilHit(gateway.site + path)) expect(text, path).not.toContain("subscriber");
    }
    await enter(member, "/members");
    await navigateInApp(member, "Home", "Articles");
    await navigateInApp(member, "Members", "For members only");

    const { status, headers } = await visitAsStranger(`${gateway.site}/members`);
    expect([status, headers.get("location")]).toEqual([303, "/sign-in"]);
    const stranger = await newVisitor();
    await enter(stranger, "/");
    await navigateInApp(stranger, "Members", "Sign in");
  }
});

for (const [what, siteConfig, bust] of [
  ["its URL", "", { urls: [ARTICLE] }],
  ["the tag that the app gave it", "", { tags: ["article:bridge"] }],
  ["the tag of its route", "[[site.route]]\npath = '/blog/{slug}'\ntags = ['post:{slug}']", { tags: ["post:bridge"] }],
]) {
  test.describe(() => {
    test.use({ siteConfig });

    test(`a purge of an article by ${what} refreshes its data, and no other's`, async ({ gateway }) => {
      const versionAt = async (path) => versionIn((await visitUntilHit(gateway.site + path)).at(-1));
      const otherData = ARTICLE_DATA.replace("bridge", "ferry");
      for (const page of [ARTICLE, "/blog/ferry"]) expect(await versionAt(page)).toBe("v1");
      for (const data of [ARTICLE_DATA, otherData]) expect(await versionAt(data)).toBe("v2");
      await gateway.bust("/busts", bust);
      expect([await versionAt(ARTICLE_DATA), await versionAt(otherData)]).toEqual(["v3", "v2"]);
    });
  });
}

test("a withdrawn article cannot be reached by its link or by navigation in the app", async ({ gateway, newVisitor }) => {
  for (const path of [ARTICLE, ARTICLE_DATA]) await visitUntilHit(gateway.site + path);
  const reader = await newVisitor();
  await enter(reader, "/");
  await gateway.bust("/withdrawals", { urls: [ARTICLE] });

  await navigateInApp(reader, "Ferry", "The ferry article, v1");
  await navigateInApp(reader, "Home", "Articles");
  await navigateInApp(reader, "Bridge", "404");
  for (const path of [ARTICLE, ARTICLE_DATA, `${ARTICLE}/__data.json`, ...campaignQueries().map((query) => `${ARTICLE}?${query}`)]) {
    expect((await visitAsStranger(gateway.site + path)).status, path).toBe(404);
  }
});

test("a browser that has shown an article does not show it again once it is withdrawn", async ({ gateway, newVisitor }) => {
  const reader = await newVisitor();
  await enter(reader, "/");
  await navigateInApp(reader, "Bridge", "The bridge article, v1");
  await navigateInApp(reader, "Home", "Articles");
  await gateway.bust("/withdrawals", { urls: [ARTICLE] });
  await navigateInApp(reader, "Bridge", "404");
});

for (const route of ["/blog/{slug}", "/blog/{*rest}"]) {
  test.describe(() => {
    test.use({ siteConfig: `[[site.route]]\npath = '${route}'\nttl = '5m'\nquery = []` });

    test(`with no query kept on ${route}, the router gets the parts that it asks for`, async ({ gateway, newVisitor }) => {
      for (const [wanted, parts] of [["01", ["skip", "data"]], ["11", ["data", "data"]]]) {
        const { text } = (await visitUntilHit(`${gateway.site}${ARTICLE}/__data.json?x-sveltekit-invalidated=${wanted}`)).at(-1);
        expect(JSON.parse(text).nodes.map(({ type }) => type), wanted).toEqual(parts);
      }
      const reader = await newVisitor();
      await enter(reader, "/");
      await navigateInApp(reader, "Bridge", "The bridge article, v1");
    });
  });
}
