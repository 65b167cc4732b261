import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";

import { startCms } from "./cms.js";
import { answers, freePort, startDaemon } from "./daemons.js";
import { expect, serve, test, visit } from "./fixtures.js";
import { each, expectValidFeed, judged, readings, showing, story, urlsOf } from "./tracing.js";
import { HIT, visitAsStranger, visitUntilHit } from "./visitors.js";

const APP = `${import.meta.dirname}/next-app`;
const NEXT = `${import.meta.dirname}/node_modules/next/dist/bin/next`;
const BASE = "/site";
const PHOTO = `${BASE}/up/a.jpg`;
const RESIZED_PHOTO = `/_next/image?url=${encodeURIComponent(PHOTO)}&w=640&q=75`;
const QUIET = { ...process.env, NEXT_TELEMETRY_DISABLED: "1", BASE_PATH: BASE };

test.describe.configure({ mode: "serial" });

/** Each is a Next.js server with a Purgeboard replica before it. */
const replicas = [];
const folder = mkdtempSync(`${tmpdir()}/purgeboard-`);
let cms;
let token;

async function startNext(replica) {
  const env = { ...QUIET, PURGEBOARD_URL: replica.console, PURGEBOARD_TOKEN: replica.token ?? token, CMS: cms.url, PUBLIC_URL: new URL(replica.site).origin };
  const command = ["node", NEXT, "start", "-H", "127.0.0.1", "-p", new URL(replica.next).port];
  replica.nextProcess = await startDaemon(command, { cwd: APP, env, isReady: () => answers(replica.next) });
}

const killNext = (replica) => replica.nextProcess.stop("SIGKILL");

async function restartNext(replica) {
  await killNext(replica);
  await startNext(replica);
}

/** The heading of a 200, or else the status. */
async function read(url, headers) {
  const answer = await fetch(url, { headers });
  const text = await answer.text();
  return answer.ok ? text.match(/(?:<h1>|"children":")(v\d+|draft|built|members)/)?.[1] : answer.status;
}

const everywhere = (path, headers) => Promise.all(replicas.flatMap(({ next, site }) => [read(next + path, headers), read(site + path, headers)]));
const control = (replica, body) => fetch(`${replica.next}/control`, { method: "POST", body: JSON.stringify(body) });
const api = (...call) => replicas[0].api(...call);
const bust = (...call) => replicas[0].bust(...call);
const latestBust = async () => (await api("GET", "/busts")).items[0];

async function bustInNext(body) {
  const last = (await latestBust())?.seq ?? 0;
  await control(replicas[1], body);
  await expect.poll(() => latestBust().then((latest) => latest?.seq > last && latest.state)).toBe("confirmed");
  return latestBust();
}

test.beforeAll(async () => {
  test.setTimeout(300_000);
  cpSync(`${APP}/../../server/integrations/next`, `${APP}/node_modules/@purgeboard/next`, { recursive: true });
  rmSync(`${APP}/.next`, { recursive: true, force: true });
  // Purgeboard is away: nothing listens there.
  execFileSync("node", [NEXT, "build"], { cwd: APP, env: { ...QUIET, PURGEBOARD_URL: "http://127.0.0.1:9" } });
  cms = await startCms();
  for (const name of ["one", "two"]) {
    const next = `http://127.0.0.1:${await freePort()}`;
    const purgeboard = await serve(`origin = '${next}'`, "--replica", name, "--database", `sqlite://${folder}/ledger.db`);
    replicas.push({ ...purgeboard, next: next + BASE, site: purgeboard.site + BASE });
    token ??= (await api("POST", "/tokens", { name: "next", role: "operator", site: "blog" })).token;
    await startNext(replicas.at(-1));
  }
});

test.afterAll(async () => {
  for (const replica of replicas) await Promise.all([killNext(replica), replica.stop()]);
  cms.stop();
  rmSync(folder, { recursive: true });
});

test("pages and data show in the store by tag, without the implicit tags", async () => {
  const { next, site } = replicas[0];
  const first = await fetch(`${next}/blog/listed`);
  expect(first.headers.get("surrogate-key")).toContain("post:listed");
  expect((await fetch(`${next}/blog/listed`)).headers.get("x-nextjs-cache")).toBe("HIT");
  const { headers } = await fetch(`${site}/blog/listed`);
  expect([headers.get("surrogate-key"), headers.get("purgeboard-fence")]).toEqual([null, null]);

  expect((await api("GET", "/tags")).items.map(({ tag }) => tag)).toEqual(["post:listed", "posts"]);
  const pages = (await api("GET", "/pages?tag=post:listed")).items;
  expect(pages.map(({ url }) => url)).toEqual(["/_next/data-cache", "/site/blog/listed", "/site/blog/listed"]);
  expect(pages[1].tags).toEqual(["post:listed", "posts"]);
});

test("a withdrawal answers 404 on both replicas, for HTML and RSC, and after restarts", async () => {
  const paths = ["/blog/gone", "/old/gone", "/feed"];
  const expectAll = async (expected) => {
    for (const path of paths) expect(await everywhere(path), path).toEqual(Array(4).fill(expected));
    expect(await everywhere(`${paths[0]}?_rsc`, { rsc: "1" })).toEqual(Array(4).fill(expected));
  };
  await expectAll(expect.stringMatching(/^v/));
  const id = await bust("/withdrawals", { urls: paths.map((path) => BASE + path) });
  await expectAll(404);
  await replicas[1].pause();
  await replicas[1].resume();
  await Promise.all(replicas.map(restartNext));
  await expectAll(404);

  await api("DELETE", `/withdrawals/${id}`);
  await expectAll(expect.stringMatching(/^v/));
});

test("each way to bust reaches both replicas, and the data under the page", async () => {
  const byNext = (body) => async () => {
    expect(await bustInNext(body)).toMatchObject({ actor: "token:next", mode: "purge" });
  };
  for (const [path, send, receipt] of [
    ["/blog/a", byNext({ tag: "post:a" }), { tags: ["post:a"] }],
    ["/blog/a", byNext({ path: "/blog/a" }), { urls: ["/blog/a"] }],
    ["/blog/a", byNext({ path: "/blog/[slug]", type: "page" }), { urls: [] }],
    ["/blog/a", byNext({ path: "/", type: "layout" }), { kind: "flush" }],
    ["/feed", byNext({ tag: "two words é" }), { tags: ["two%20words%20é"] }],
    ["/blog/a", () => bust("/busts", { tags: ["posts"] }), {}],
    ["/blog/a", () => bust("/busts", { urls: ["/site/blog/a"] }), {}],
    ["/blog/a", () => bust("/busts", { prefixes: ["/site/blog/"] }), {}],
    ["/old/b", () => bust("/busts", { urls: ["/site/old/b"] }), {}],
    ["/old/b", byNext({ path: "/old/b" }), {}],
    ["/blog/page", () => bust("/busts", { urls: ["/site/blog/page"] }), {}],
  ]) {
    const before = await everywhere(path);
    expect(await everywhere(path)).toEqual(before);
    await send();
    expect(await latestBust()).toMatchObject(receipt);
    for (const after of await everywhere(path)) expect(before, JSON.stringify(await latestBust())).not.toContain(after);
  }
});

test("a rewritten page is purged by either of its URLs, and withdrawn with its data file", async () => {
  const [one, two] = replicas;
  for (const [served, kept] of [["/articles/r", "/blog/r"], ["/older/q", "/old/q"]]) {
    const both = () => Promise.all([read(one.site + served), read(two.site + served)]);
    for (const purged of kept === "/old/q" ? [kept] : [served, kept]) {
      const before = await both();
      await bust("/busts", { urls: [BASE + purged] });
      for (const after of await both()) expect(before, purged).not.toContain(after);
    }
    const data = `${one.site}/_next/data/always-the-same/old/q.json`;
    expect((await fetch(data)).status).toBe(200);
    await bust("/withdrawals", { urls: [BASE + kept] });
    expect([...(await both()), (await fetch(data)).status]).toEqual([404, 404, kept === "/old/q" ? 404 : 200]);
  }
});

test("after a stale bust the old page answers while the new one is rendered", async () => {
  const url = `${replicas[0].next}/blog/soft`;
  expect(await read(url)).toBe("v1");
  expect([(await bustInNext({ tag: "post:soft", profile: "max" })).mode, await read(url)]).toEqual(["stale", "v1"]);
  await expect.poll(() => read(url)).toBe("v2");
});

test("a bust that lands during a slow render is not lost, even for a request that joins the render", async () => {
  const { next, site } = replicas[0];
  for (const [slug, path, body, expected] of [
    ["purged", "/busts", { tags: ["post:purged"] }, "v2"],
    ["withdrawn", "/withdrawals", { urls: ["/site/blog/withdrawn"] }, 404],
  ]) {
    let release;
    cms.barrier = new Promise((resolve) => (release = resolve));
    const early = read(`${next}/blog/${slug}`);
    await expect.poll(() => cms.asked[`/${slug}`]).toBe(1);
    await bust(path, body);
    const late = read(`${site}/blog/${slug}`);
    // Next.js reads requests in order, so by this answer the late one has joined.
    await fetch(`${site}/control`);
    release();
    expect([await early, await late, await read(`${next}/blog/${slug}`)]).toEqual([expected === 404 ? 404 : "v1", expected, expected]);
  }
});

test("a draft is never shared", async () => {
  const cookie = (await control(replicas[0], { draft: true })).headers.get("set-cookie").split(";")[0];
  for (let round = 0; round < 2; round++) {
    expect(await everywhere("/blog/unfinished", { cookie })).toEqual(Array(4).fill("draft"));
    expect(await everywhere("/blog/unfinished")).not.toContain("draft");
  }
});

test("a static page that middleware guards is not shared", async () => {
  const { next, site } = replicas[0];
  const headers = { cookie: "member=1" };
  expect((await visit(`${next}/members`, { headers })).headers.get("cache-control")).toContain("s-maxage");
  for (let round = 0; round < 2; round++) {
    expect(await read(`${site}/members`, headers)).toBe("members");
    expect((await visit(`${site}/members`, { redirect: "manual" })).status).toBe(307);
    expect((await visitAsStranger(`${site}/members`)).status).toBe(307);
  }
});

test("a resized image is stored with the lifetime that Next.js gives it", async () => {
  const { next, site } = replicas[0];
  const [, lifetime] = (await visit(next + RESIZED_PHOTO)).headers.get("cache-control").match(/max-age=(\d+)/);
  const { cache, headers } = (await visitUntilHit(site + RESIZED_PHOTO)).at(-1);
  const [, secondsLeft] = cache.match(/ttl=(\d+)/);
  expect(headers.get("content-type")).toBe("image/jpeg");
  expect(secondsLeft / lifetime).toBeCloseTo(1);

  const asBrowser = () => visit(site + RESIZED_PHOTO, { headers: { accept: "image/webp,image/*" } });
  await asBrowser();
  const webp = await asBrowser();
  expect([webp.cache, webp.headers.get("content-type")]).toEqual([expect.stringMatching(HIT), "image/webp"]);
});

test("a withdrawn image is blocked in its resized forms", async () => {
  const statuses = () => Promise.all(replicas.map(async ({ site }) => (await visit(site + RESIZED_PHOTO)).status));
  expect(await statuses()).toEqual([200, 200]);
  const id = await bust("/withdrawals", { urls: [PHOTO] });
  expect(await statuses()).toEqual([404, 404]);
  await api("DELETE", `/withdrawals/${id}`);
  await expect.poll(statuses).toEqual([200, 200]);
});

test("client navigation works through the gateway", async ({ page }) => {
  await page.goto(replicas[0].site, { waitUntil: "networkidle" });
  await page.evaluate(() => (window.neverReloaded = true));
  await page.getByRole("link", { name: "A post" }).click();
  await expect(page.getByRole("heading")).toHaveText("v1");
  expect(await page.evaluate(() => window.neverReloaded)).toBe(true);
});

test("with Purgeboard away the site renders, and a bust is kept through a restart", async () => {
  const [one, two] = replicas;
  const before = await read(`${one.next}/blog/away`);
  await two.pause();
  expect(await read(`${two.next}/blog/away`)).toMatch(/^v/);
  await control(two, { tag: "post:away" });
  await expect.poll(() => two.nextProcess.log).toContain("a bust of post:away is kept");
  await restartNext(two);
  await two.resume();
  await expect.poll(async () => (await api("GET", "/busts?tag=post:away")).items).toMatchObject([{ state: "confirmed" }]);
  expect(await read(`${one.next}/blog/away`)).not.toBe(before);
});

test("a new build gets no page of the old one, even under the same build id", async () => {
  const url = `${replicas[0].site}/blog/built`;
  expect(await read(url)).toBe("v1");
  await restartNext(replicas[0]);
  expect(await read(url)).toBe("v1");
  utimesSync(`${APP}/.next/BUILD_ID`, new Date(), new Date());
  await restartNext(replicas[0]);
  expect(await read(url)).toBe("v2");
});

for (const hasHook of [true, false]) {
  test.describe(`the trace, with no tags and ${hasHook ? "a" : "no"} hook`, () => {
    const [FEED, LISTS] = [`${BASE}/news/rss.xml`, [`${BASE}/news`, `${BASE}/news/archive`]];
    const pathOf = ({ slug }) => `${BASE}/news/${slug}`;
    let gateway;

    test.beforeAll(async () => {
      cms.stories = ["Norwick", "Eastby", "Selcombe", "Harlow"].map((name) => ({ ...story(name), slug: name.toLowerCase() }));
      const next = `http://127.0.0.1:${await freePort()}`;
      gateway = await serve(`origin = '${next}'\n${hasHook ? `withdraw_hook = '${cms.url}/stories'` : ""}`);
      const { token } = await gateway.api("POST", "/tokens", { name: "next", role: "operator", site: "blog" });
      await startNext(Object.assign(gateway, { next, token }));
    });

    test.afterAll(() => Promise.all([killNext(gateway), gateway.stop()]));

    for (const [place, isStored] of [[0, false], [1, true]]) {
      test(`withdraws a story that ${isStored ? "is stored" : "nobody has asked for"}, and restores it`, async ({ page }) => {
        const [subject, neighbour] = [cms.stories[place], cms.stories.at(-1)];
        const path = pathOf(subject);
        const [copies, image] = [[path, `${path}/amp`], `${path}/opengraph-image`];
        const look = (paths, headers) => readings(gateway.site, paths, subject, headers);
        // Next.js redirects a request for a page's data to the address with the right `_rsc`.
        const lookAtData = (paths) => look(paths.map((path) => `${path}?_rsc`), { rsc: "1" });
        const expectPublished = async () => {
          const all = [...copies, ...LISTS, FEED];
          await expect.poll(async () => showing(await look(all))).toEqual(all);
          expect(showing(await lookAtData([...copies, ...LISTS]))).toHaveLength(4);
          expect(await look([image])).toEqual({ [image]: 200 });
        };
        if (isStored) await expectPublished();

        const { id } = await gateway.api("POST", "/withdrawals", { urls: [path] });
        const { trace } = await judged(gateway, id, hasHook ? "verified" : "still_served");
        expect(urlsOf(trace.mentions)).toEqual(hasHook ? [] : LISTS);
        for (const headers of [{}, { cookie: "member=1" }, { "purgeboard-learning": "a guess" }]) {
          expect(await look([...copies, image], headers)).toEqual(each([...copies, image], 404));
          expect(showing(await look([...LISTS, FEED], headers))).toEqual(hasHook ? [] : LISTS);
        }
        expect(showing(await lookAtData(copies))).toEqual([]);
        expect(showing(await lookAtData(LISTS))).toHaveLength(hasHook ? 0 : LISTS.length);
        expect(await readings(gateway.next, [path], subject, { "purgeboard-learning": "a guess" })).toEqual({ [path]: 404 });
        await expectValidFeed(page, gateway.site + FEED);
        const untouched = [pathOf(neighbour), `${pathOf(neighbour)}/amp`, ...LISTS, FEED];
        expect(showing(await readings(gateway.site, untouched, neighbour))).toEqual(untouched);

        await gateway.api("DELETE", `/withdrawals/${id}`);
        await expectPublished();
      });
    }
  });
}
