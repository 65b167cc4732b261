// A real WordPress behind the gateway, as its readers meet it.
import { expect, visit } from "./fixtures.js";
import { HIT, campaignQueries, visitAsStranger, watchCacheStatus } from "./visitors.js";
import { test } from "./wordpress/fixtures.js";

const STORY = "/2024/03/03/bridge-reopens/";
const STORY_TEXT = "The text of Bridge reopens.";
const UPLOADS = "/wp-content/uploads/2024/03";

const statusOf = async (url) => (await visit(url)).status;

test("readers with everyday cookies and campaign links share one fetch of each page", async ({ gateway, wordpress }) => {
  const pages = { "/": "Library turns fifty", [STORY]: STORY_TEXT, "/category/transport/": "Ferry fares rise" };
  const earlier = (await wordpress.requests()).length;
  for (const [path, text] of Object.entries(pages)) {
    await visitAsStranger(`${gateway.site}${path}?utm_source=first-reader`);
    for (const query of ["", ...campaignQueries().map((query) => `?${query}`)]) {
      const answer = await visitAsStranger(gateway.site + path + query);
      expect(answer, path + query).toMatchObject({ status: 200, cache: expect.stringMatching(HIT), text: expect.stringContaining(text) });
      expect(answer.text).not.toContain("first-reader");
    }
  }
  const fetches = Object.keys(pages).map((url) => ({ method: "GET", url, cookie: "", status: 200 }));
  expect((await wordpress.requests()).slice(earlier)).toEqual(fetches);
});

test("a second browser gets a story and all its files without the origin", async ({ newVisitor, wordpress }) => {
  const [newsletter, social] = campaignQueries();
  const read = async (page, query) => {
    await page.goto(`${STORY}?${query}`, { waitUntil: "networkidle" });
    await expect(page.getByText(STORY_TEXT)).toBeVisible();
    await expect(page).toHaveURL(`${STORY}?${query}`);
  };
  await read(await newVisitor(), newsletter);
  const earlier = (await wordpress.requests()).length;

  const second = await newVisitor();
  const statuses = watchCacheStatus(second);
  await read(second, social);
  expect(Object.keys(statuses)).toEqual(expect.arrayContaining([STORY, `${UPLOADS}/bridge.jpg`]));
  expect(Object.entries(statuses).filter(([, status]) => !HIT.test(status))).toEqual([]);
  // WordPress answers for a missing icon with a 302, which no ttl stores.
  expect((await wordpress.requests()).slice(earlier).filter(({ url }) => url !== "/favicon.ico")).toEqual([]);
});

test("a redirect keeps each reader's own campaign", async ({ gateway, wordpress }) => {
  const id = await wordpress.call("url_to_postid", STORY);
  for (const link of [`${STORY.slice(0, -1)}?`, `/?p=${id}&`]) {
    for (const query of ["utm_source=newsletter", "utm_source=poster", "", "utm_source=radio"]) {
      const { status, headers } = await visitAsStranger(gateway.site + (query ? link + query : link.slice(0, -1)));
      expect([status, headers.get("location")]).toEqual([301, gateway.site + STORY + (query && `?${query}`)]);
    }
  }
});

test("each page of the REST API is its own", async ({ gateway, wordpress }) => {
  const slugs = ({ text }) => JSON.parse(text).map(({ slug }) => slug);
  const paths = ["", "?page=2", "?page=2&per_page=3", "?slug[]=brief-1&slug[]=brief-2"].map((query) => `/wp-json/wp/v2/posts${query}`);
  const expected = await Promise.all(paths.map((path) => visit(wordpress.url + path).then(slugs)));
  expect(new Set(expected.map(String)).size).toBe(paths.length);
  expect(expected.at(-1)).toEqual(["brief-2", "brief-1"]);

  for (const cache of [/fwd=/, HIT]) {
    const answers = await Promise.all(paths.map((path) => visitAsStranger(gateway.site + path)));
    expect(answers.map(slugs)).toEqual(expected);
    expect(answers.map((answer) => answer.cache)).toEqual(paths.map(() => expect.stringMatching(cache)));
  }
});

for (const [how, pasted] of [
  ["its path", () => STORY],
  ["a pasted campaign link", (site) => `${site}${STORY}?${campaignQueries().join("&")}`],
]) {
  test(`a story that is withdrawn by ${how} cannot be reached by any link`, async ({ gateway, wordpress, newVisitor }) => {
    const reader = await newVisitor();
    await reader.goto(STORY);
    await expect(reader.getByText(STORY_TEXT)).toBeVisible();
    const withdrawal = await gateway.bust("/withdrawals", { urls: [pasted(gateway.site)] });

    const shortLink = `/?p=${await wordpress.call("url_to_postid", STORY)}`;
    for (const link of [STORY, STORY.slice(0, -1), shortLink, ...campaignQueries().map((query) => `${STORY}?${query}`)]) {
      expect(await visit(gateway.site + link), link).toMatchObject({ status: 404, text: expect.not.stringContaining(STORY_TEXT) });
    }
    await reader.goto("/category/transport/");
    const answer = reader.waitForResponse(STORY);
    await reader.getByRole("heading", { name: "Bridge reopens" }).getByRole("link").click();
    expect((await answer).status()).toBe(404);
    expect(await statusOf(`${gateway.site}/2024/03/03/ferry-fares-rise/`)).toBe(200);

    await gateway.api("DELETE", `/withdrawals/${withdrawal}`);
    await expect.poll(async () => (await visit(gateway.site + STORY)).text).toContain(STORY_TEXT);
  });
}

test("a withdrawn upload takes its resized forms with it", async ({ gateway }) => {
  const statuses = (name) => {
    const sizes = ["", "-150x150", "-300x200", "-768x512", "-1024x683"];
    return Promise.all(sizes.map((size) => statusOf(`${gateway.site}${UPLOADS}/${name}${size}.jpg`)));
  };
  expect(await statuses("bridge")).toEqual(Array(5).fill(200));
  await gateway.bust("/withdrawals", { urls: [`${UPLOADS}/bridge.jpg`] });
  expect(await statuses("bridge")).toEqual(Array(5).fill(404));
  expect(await statuses("ferry")).toEqual(Array(5).fill(200));
});

test("a browser that has shown an upload does not show it again once it is withdrawn", async ({ gateway, newVisitor }) => {
  const browser = (await newVisitor()).context();
  const widthInNewTab = async () => {
    const tab = await browser.newPage();
    await tab.goto(STORY);
    const photo = tab.locator(".wp-post-image");
    await expect(photo).toHaveJSProperty("complete", true);
    return photo.evaluate((image) => image.naturalWidth);
  };
  expect(await widthInNewTab()).toBe(1200);
  await gateway.bust("/withdrawals", { urls: [`${UPLOADS}/bridge.jpg`] });
  expect(await widthInNewTab()).toBe(0);
});
