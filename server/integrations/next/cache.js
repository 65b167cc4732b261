// The `cacheHandler`. It translates for Next.js; Purgeboard decides what is good.
import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";

import { Busts } from "./busts.js";
import { Client } from "./client.js";
import { Entries, LEARNING } from "./entries.js";

/** @typedef {import("next/dist/server/lib/incremental-cache/index.js").CacheHandler} CacheHandler */
/** @typedef {import("./entries.js").Entry} Entry */
/** @typedef {NonNullable<Entry["value"]>} Value */

/** Purgeboard serves a stale entry for a day at most. A bust that allows less is a purge. */
const STALE_SECONDS = 86_400;
const NO_STORE = { "cache-control": "private, no-store" };
const IMPLICIT = "_N_T_";
/** With a page's path. It lets a gateway tell which page a rewrite serves. */
const RENDERED_AT = "_N_T_/@";
/** On the copies that gateways and edges hold, and on no entry. */
const COPY = "_N_T_/@copy";

/** Next.js makes several handlers for each request. @type {ReturnType<typeof connect> | undefined} */
let shared;

/** @param {string} dist The build's folder. */
function connect(dist) {
  // An app may fix its BUILD_ID, so the time and the manifests count as well.
  const hash = createHash("sha256").update(String(Math.floor(statSync(join(dist, "BUILD_ID")).mtimeMs / 1_000)));
  for (const name of ["BUILD_ID", "build-manifest.json", "prerender-manifest.json"]) hash.update(readFileSync(join(dist, name)));
  const client = new Client();
  const busts = new Busts(client, join(dist, "cache", "purgeboard-busts"));
  // They may be of another build. Those that are not come back from the entries, with no render.
  busts.send([COPY], "purge", "started");
  /** @type {{ basePath: string }} */
  const { basePath } = JSON.parse(readFileSync(join(dist, "routes-manifest.json"), "utf8"));
  return { build: hash.digest("hex").slice(0, 16), basePath, entries: new Entries(client), busts };
}

/** @implements {CacheHandler} */
export default class PurgeboardCache {
  /** Absent in a build and in `next dev`, where nothing is kept. */
  #store;
  /** For each key, the fence of the read that its render follows. @type {Map<string, string | undefined>} */
  #fences = new Map();
  /** What this request gives as the key of a trace. */
  #learningKey;
  /** It renders a withdrawn page for a trace, and that must be kept nowhere. */
  #isLearning = false;

  /** @param {import("next/dist/server/lib/incremental-cache/index.js").CacheHandlerContext} context */
  constructor({ dev, serverDistDir, _requestHeaders }) {
    this.#learningKey = _requestHeaders?.[LEARNING]?.toString();
    if (!dev && serverDistDir && process.env.NEXT_PHASE !== "phase-production-build") {
      this.#store = shared ??= connect(join(serverDistDir, ".."));
    }
  }

  /** @type {CacheHandler["get"]} */
  async get(key, context) {
    if (!this.#store) return null;
    const { build, basePath, entries, busts } = this.#store;
    /** @type {import("./entries.js").Name} */
    let name = { key: build + key, path: basePath + pathOf(key), tags: [] };
    if (context.kind === "FETCH") {
      // The last implicit tag is that of the page's own path.
      const own = context.softTags?.at(-1)?.slice(IMPLICIT.length);
      const path = own?.startsWith("/") ? basePath + (own === "/index" ? "/" : own) : undefined;
      const tags = [context.tags ?? [], context.softTags ?? [], path ? RENDERED_AT + path : []].flat().map(escape);
      name = { ...name, path, data: "true", tags };
    }
    await (busts.areWaiting ? busts.catchUp() : busts.applied);
    const { fence, entry, isStale, withdrawn } = await entries.read(name);
    if (!this.#fences.has(key)) this.#fences.set(key, fence);

    if (withdrawn && this.#learningKey && (this.#isLearning ||= await entries.letsThrough(name, this.#learningKey))) return null;
    if (withdrawn) return { lastModified: Date.now(), value: context.kind === "PAGES" ? null : tombstone(context.kind, withdrawn) };
    if (!entry || busts.areWaiting) return null;
    const value = entry.value && { ...entry.value };
    announce(value, tagsOf(value, key, basePath), `${fence} ${entry.rendered}`);
    if (!isStale) return { ...entry, value };
    // Next.js tells staleness by age, and some entries have no lifetime to be older than.
    return { value, lastModified: -Number.MAX_SAFE_INTEGER, cacheControl: { revalidate: 1, expire: undefined } };
  }

  /** @type {CacheHandler["set"]} */
  async set(key, value, context) {
    if (!this.#store) return;
    if (this.#isLearning) {
      if (value && "headers" in value) Object.assign(value, { segmentData: undefined, headers: { ...value.headers, ...NO_STORE } });
      return;
    }
    // An on-demand render reads no data, so there the fence is that of its page.
    const fence = this.#fences.has(key) ? this.#fences.get(key) : this.#fences.values().next().value;
    this.#fences.delete(key);
    const cacheControl = "cacheControl" in context ? context.cacheControl : undefined;
    const isData = value?.kind === "FETCH";
    const tags = isData ? ((context.fetchCache && context.tags) || []).map(escape) : tagsOf(value, key, this.#store.basePath);
    const name = { key: this.#store.build + key, path: isData ? undefined : this.#store.basePath + pathOf(key), tags };
    const ttl = Math.ceil(isData ? value.revalidate : cacheControl?.revalidate || 0) || undefined;
    const status = value ? ("status" in value ? value.status : undefined) : 404;
    const written = fence ? await this.#store.entries.write(name, { lastModified: Date.now(), value, cacheControl, rendered: fence }, { fence, ttl, status }) : null;

    // Next.js answers this request, and those that joined its render, from this same object.
    announce(value, tags, fence && `${fence} ${fence}`);
    if (!value || !("headers" in value)) return;
    if (written?.withdrawn) Object.assign(value, { segmentData: undefined }, tombstone(value.kind, written.withdrawn));
    // A segment would go out without the headers, and so without its fence.
    else if (written?.isVoid) Object.assign(value, { segmentData: undefined, headers: { ...value.headers, ...NO_STORE } });
  }

  /** @type {CacheHandler["revalidateTag"]} */
  async revalidateTag(tags, durations) {
    const named = [tags].flat().map(escape);
    if (named.length) await this.#store?.busts.send(named, (durations?.expire ?? 0) >= STALE_SECONDS ? "stale" : "purge");
  }

  resetRequestCache() {}
}

/**
 * As a header and a list can hold it. Purgeboard takes a tag and its escaped spelling as one.
 * @param {string} tag
 */
function escape(tag) {
  return tag.replace(/[^!-)+\--~]+/g, (text) => Buffer.from(text).toString("hex").replace(/../g, "%$&"));
}

/**
 * The Pages Router gives a page no tags, so the one for `revalidatePath` is added.
 * @param {Value | null} value
 * @param {string} key
 * @param {string} basePath
 */
function tagsOf(value, key, basePath) {
  const listed = value && "headers" in value ? value.headers?.["x-next-cache-tags"] : undefined;
  const own = typeof listed === "string" ? listed.split(",").filter(Boolean) : [IMPLICIT + pathOf(key)];
  return [...own, RENDERED_AT + basePath + pathOf(key)].map(escape);
}

/**
 * A key is a namespace that ends in `/$`, and then the path, with `/index` before one that is `/` or starts so.
 * @param {string} key
 */
function pathOf(key) {
  const path = key.replace(/^\/route-cache\/\w+\/\w+\/\$/, "").replace(/^\/index(?=\/|$)/, "");
  return path.startsWith("/") ? path.replaceAll("?", "%3F") : `/${path}`;
}

/**
 * Next.js copies a value's headers to the response, which tells a gateway the page's tags and how new it is.
 * @param {Value | null} value
 * @param {string[]} tags
 * @param {string | undefined} fence
 */
function announce(value, tags, fence) {
  if (!value || !("headers" in value)) return;
  const keys = [value.headers?.["surrogate-key"] ?? [], tags, COPY].flat().join(" ");
  value.headers = { ...value.headers, "surrogate-key": keys, ...(fence && { "purgeboard-fence": fence }) };
}

/**
 * @param {string} kind
 * @param {number} status
 */
function tombstone(kind, status) {
  const text = "This page is not available.\n";
  const headers = { ...NO_STORE, "content-type": "text/plain; charset=utf-8" };
  return /** @type {Value} */ ({ kind, status, headers, html: text, body: Buffer.from(text), rscData: Buffer.from(text), pageData: {}, postponed: undefined });
}
