// Has a released binary write the fixtures that tests/scenarios/upgrade.rs opens.
//
//   node tests/released/write.mjs BINARY                  writes sqlite/
//   node tests/released/write.mjs BINARY EMPTY_DATABASE   writes postgres/, given a postgres:// URL

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const ADMIN_TOKEN = "a-token-for-the-fixtures";
const DEADLINE_MS = 60_000;
/** The longest that HTTP can say: 68 years. */
const LIFETIME_SECONDS = 2 ** 31 - 1;
const SITEMAP = `<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<url><loc>http://site.test/kept</loc><lastmod>2020-01-01</lastmod></url>
<url><loc>http://site.test/edited</loc><lastmod>2020-01-01</lastmod></url>
</urlset>`;

const [binary, postgres] = process.argv.slice(2);
if (!binary) throw new Error("usage: write.mjs BINARY [EMPTY_DATABASE]");
const here = path.dirname(fileURLToPath(import.meta.url));
const fixture = path.join(here, postgres ? "postgres" : "sqlite");
const home = fs.mkdtempSync(path.join(os.tmpdir(), "released-"));
const data = path.join(home, "purgeboard-data");

/** @param {http.RequestListener} [answer] */
async function listen(answer) {
  const server = http.createServer(answer).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  const address = `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
  return { server, address, url: `http://${address}` };
}

/** @param {() => Promise<unknown>} isTrue */
async function until(isTrue) {
  for (const deadline = Date.now() + DEADLINE_MS; !(await isTrue()); await pause(50)) {
    if (Date.now() > deadline) throw new Error(`never came true: ${isTrue}`);
  }
}

/** What each target answers. @type {Record<string, number>} */
const statuses = { withdraw_hook: 200, upstream: 200, edge: 200 };
const targets = await listen(({ url = "" }, answer) => answer.writeHead(statuses[url.slice(1)]).end());
const origin = await listen(({ url = "" }, answer) => {
  if (url === "/sitemap.xml") return answer.writeHead(200, { "content-type": "application/xml" }).end(SITEMAP);
  const headers = { "cache-control": `s-maxage=${LIFETIME_SECONDS}`, "surrogate-key": `page:${url.slice(1)}` };
  return answer.writeHead(200, { ...headers, "content-type": "text/html" }).end(`old ${url}`);
});
const [gateway, admin] = [await listen(), await listen()];

/** @param {string} method @param {string} route @param {object} [body] */
async function call(method, route, body) {
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, "content-type": "application/json" };
  const answer = await fetch(`${admin.url}/api/v1${route}`, { method, headers, body: JSON.stringify(body) });
  if (!answer.ok) throw new Error(`${method} ${route}: ${await answer.text()}`);
  return answer.text();
}

/** @param {string} page */
async function visit(page) {
  // `fetch` would not send this host.
  const [answer] = await once(http.get(gateway.url + page, { headers: { host: "site.test" } }), "response");
  await once(answer.resume(), "end");
}

/** @typedef {{ target: string, state: string, note: string | null }} Delivery */
/** @typedef {{ id: string, state: string, deliveries: Delivery[] }} Receipt */

/**
 * Sends a command, and returns its receipt's id once the receipt is as wanted.
 * @param {string} method @param {string} route @param {object} body @param {(receipt: Receipt) => boolean} isReady
 * @returns {Promise<string>}
 */
async function bust(method, route, body, isReady) {
  const { id } = JSON.parse(await call(method, route, body));
  await until(async () => isReady(JSON.parse(await call("GET", `/busts/${id}`))));
  return id;
}

/** @param {Receipt} receipt */
const isVerified = ({ state }) => state === "verified";

/** @param {string} name @returns {(receipt: Receipt) => boolean} */
const failsAt = (name) => (receipt) =>
  receipt.deliveries.some(({ target, note }) => target === name && note?.includes(`${statuses[name]}`));

async function grantAccess() {
  await call("POST", "/operators", { name: "editor", role: "operator", password: "a-password-from-before" });
  /** @type {Record<string, string>} */
  const tokens = {};
  for (const token of [
    { name: "cms", role: "operator", site: "blog" },
    { name: "monitor", role: "viewer" },
    { name: "revoked", role: "admin" },
  ]) {
    tokens[token.name] = JSON.parse(await call("POST", "/tokens", token)).token;
  }
  await call("DELETE", "/tokens/revoked");
  return tokens;
}

async function publish() {
  for (const [id, urls] of Object.entries({
    embargo: ["/en/embargo", "/de/embargo"],
    late: ["/late"],
    a: ["/a"],
    cafe: ["/cafe\u0301"],
    resume: ["/re\u0301sume\u0301"],
  })) {
    await call("PUT", `/posts/${id}`, { title: id, urls, tags: [`post:${id}`] });
  }
  await call("POST", "/sitemap-walks", { url: "/sitemap.xml", background: false });
  for (const page of ["/kept", "/edited", "/c/__data.json", "/en/embargo"]) await visit(page);
}

// The tests find each receipt by its reason.
async function withdraw() {
  const withdrawals = [
    { reason: "restored", urls: ["/back"] },
    { reason: "post", post: "embargo", status: 451 },
    { reason: "query", urls: ["/?p=5"], status: 410 },
    { reason: "tracking", urls: ["/a?srsltid=x"] },
    { reason: "companion", urls: ["/b/__data.json"] },
    { reason: "decomposed", urls: ["/cafe\u0301"] },
  ];
  const [restored] = await Promise.all(withdrawals.map((body) => bust("POST", "/withdrawals", body, isVerified)));
  await bust("DELETE", `/withdrawals/${restored}`, { reason: "restore" }, ({ state }) => state === "confirmed");
}

async function leaveDeliveriesOpen() {
  statuses.edge = 401;
  const givenUp = await bust("POST", "/busts", { reason: "given up", tags: ["sport"] }, failsAt("edge"));
  await call("POST", `/busts/${givenUp}/waivers`, { target: "edge" });
  await bust("POST", "/busts", { reason: "edge refuses", tags: ["weather"] }, failsAt("edge"));
  statuses.edge = 503;
  await bust("POST", "/busts", { reason: "edge is down", prefixes: ["/docs/"] }, failsAt("edge"));
  statuses.upstream = 503;
  await bust("POST", "/busts", { reason: "upstream is down", urls: ["/news"] }, failsAt("upstream"));
  // As if from the upstream's old copy, so that its acknowledgement must void the page.
  await visit("/news");
  statuses.withdraw_hook = 503;
  await bust("POST", "/withdrawals", { reason: "hook is down", post: "late" }, failsAt("withdraw_hook"));
}

function dump() {
  const text = postgres
    ? execFileSync("pg_dump", ["--inserts", "--no-owner", "--no-privileges", postgres])
    : execFileSync("sqlite3", [path.join(data, "purgeboard.db"), ".dump"]);
  // Without comments, blank lines and psql's own commands.
  return text.toString().replace(/^(--.*|\\.*|)\n/gm, "");
}

const config = fs.readFileSync(path.join(here, "purgeboard.toml"), "utf8")
  .replaceAll("ORIGIN", origin.url)
  .replaceAll("TARGETS", targets.url)
  // Probes need a way in from outside, or nothing is verified.
  .replace("[[site]]", `[[site]]\npublic_url = "${gateway.url}"`);
fs.writeFileSync(path.join(home, "purgeboard.toml"), config);
[gateway, admin].forEach(({ server }) => server.close());
const flags = ["--config", "purgeboard.toml", "--listen", gateway.address, "--console", admin.address];
const replica = spawn(path.resolve(binary), ["serve", ...flags, ...(postgres ? ["--database", postgres] : [])], {
  cwd: home,
  env: { PURGEBOARD_ADMIN_TOKEN: ADMIN_TOKEN },
  stdio: "inherit",
});
try {
  await until(() => fetch(`${admin.url}/readyz`).catch(() => false));
  const tokens = await grantAccess();
  await publish();
  await withdraw();
  await leaveDeliveriesOpen();
  const receipts = await call("GET", "/busts.jsonl");
  replica.kill();
  await once(replica, "exit");

  fs.rmSync(fixture, { recursive: true, force: true });
  const filter = (/** @type {string} */ file) => !/^(lock|purgeboard\.db.*)$/.test(path.basename(file));
  fs.cpSync(data, path.join(fixture, "data"), { recursive: true, filter });
  fs.writeFileSync(path.join(fixture, "database.sql"), dump());
  fs.writeFileSync(path.join(fixture, "receipts.jsonl"), receipts);
  fs.writeFileSync(path.join(fixture, "setup.json"), `${JSON.stringify({ origin: origin.url, tokens }, null, 2)}\n`);
} finally {
  replica.kill("SIGKILL");
  fs.rmSync(home, { recursive: true });
}
