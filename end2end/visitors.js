// What the visitors of real sites bring with them.
import { randomUUID } from "node:crypto";

import { expect, test as base, visit } from "./fixtures.js";

export const HIT = /^Purgeboard; hit/;

/** Those of consent banners, analytics and a load balancer, with values that no other visitor has. */
function everydayCookies() {
  const id = randomUUID();
  return {
    OptanonConsent: `isGpcEnabled=0&consentId=${id}&groups=C0001%3A1%2CC0002%3A0`,
    "euconsent-v2": `CP${id}.YAAAAAAAAAAA`,
    _ga: `GA1.1.${id}`,
    AWSALB: `${id}+/==`,
  };
}

const cookieHeader = (cookies) => Object.entries(cookies).map(([name, value]) => `${name}=${value}`).join("; ");

/** The queries of links from a newsletter, a social network and a search engine. No two calls give the same. */
export const campaignQueries = () => [
  `utm_source=newsletter&utm_medium=email&utm_campaign=${randomUUID()}`,
  `fbclid=${randomUUID()}`,
  `srsltid=${randomUUID()}`,
];

/** A visit by someone who has only everyday cookies. Redirects are not followed. */
export const visitAsStranger = (url) => visit(url, { headers: { cookie: cookieHeader(everydayCookies()) }, redirect: "manual" });

/** Visits as strangers until one gets a hit, and returns all that they were given. */
export async function visitUntilHit(url) {
  const answers = [];
  const visitAgain = async () => {
    answers.push(await visitAsStranger(url));
    return answers.at(-1).cache;
  };
  await expect.poll(visitAgain, { message: `a hit on ${url}` }).toMatch(HIT);
  return answers;
}

export const test = base.extend({
  /** Each call opens the gateway's site to a new visitor: a browser with an empty cache and everyday cookies. */
  newVisitor: async ({ browser, gateway }, use) => {
    const contexts = [];
    await use(async () => {
      const context = await browser.newContext({ baseURL: gateway.site });
      contexts.push(context);
      await context.addCookies(Object.entries(everydayCookies()).map(([name, value]) => ({ name, value, url: gateway.site })));
      return context.newPage();
    });
    await Promise.all(contexts.map((context) => context.close()));
  },
});

/** Goes on collecting the `Cache-Status` of each answer that the page gets, by its path. */
export function watchCacheStatus(page) {
  const statuses = {};
  page.on("response", (answer) => {
    const { protocol, pathname } = new URL(answer.url());
    if (protocol === "http:") statuses[pathname] = answer.headers()["cache-status"];
  });
  return statuses;
}
