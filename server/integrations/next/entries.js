// Reads and writes entries. A copy of the latest is held, but used only on Purgeboard's word.
import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";

import { report } from "./client.js";

export const LEARNING = "purgeboard-learning";
const HELD_BYTES = 50 << 20;
/** A page is read by its key at least this often, since another process may have rendered it again. */
const REREAD_MS = 5_000;

/** @typedef {import("next/dist/server/lib/incremental-cache/index.js").CacheHandlerValue & { rendered?: string }} Entry */
/** @typedef {{ key: string, path?: string, data?: "true", tags: string[] }} Name */
/** @typedef {{ fence?: string, entry?: Entry, isStale?: boolean, withdrawn?: number }} Read */
/** @typedef {{ bytes: number, etag?: string, entry?: Entry, withdrawn?: number, freshAt?: string, readAt?: number }} Held */

export class Entries {
  #client;
  /** The least lately used first. @type {Map<string, Held>} */
  #held = new Map();
  #bytes = 0;
  /** @type {Promise<string | undefined> | undefined} */
  #nextFence;

  /** @param {import("./client.js").Client} client */
  constructor(client) {
    this.#client = client;
  }

  /**
   * @param {Name} name
   * @returns {Promise<Read>}
   */
  async read({ tags, ...query }) {
    const { key } = query;
    const held = this.#held.get(key);
    // While the fence stands where it stood, no bust has come.
    if (held?.freshAt && !query.data && performance.now() - (held.readAt ?? 0) < REREAD_MS && (await this.#fence()) === held.freshAt) {
      return { fence: held.freshAt, entry: held.entry };
    }
    const headers = { ...(tags.length && { "purgeboard-tags": tags.join() }), ...(held?.etag && { "if-none-match": held.etag }) };
    const answer = await this.#client.call("GET", "/entries", { query, headers });
    // What was withdrawn stays so while Purgeboard is away.
    if (!answer) return { withdrawn: held?.withdrawn };

    /** @type {Held | undefined} */
    let found;
    if (answer.status === 304) found = held;
    else if (answer.status === 200) found = { bytes: answer.body.length, etag: answer.headers.etag, entry: unpack(answer.body) };
    else if (answer.status === 410) found = { bytes: key.length, withdrawn: Number(answer.headers["purgeboard-withdrawn"]) };
    const fence = answer.headers["purgeboard-fence"]?.toString();
    const isStale = "purgeboard-stale" in answer.headers;
    this.#hold(key, found && { ...found, freshAt: found.entry && !isStale ? fence : undefined, readAt: performance.now() });
    return { fence, entry: found?.entry, isStale, withdrawn: found?.withdrawn };
  }

  /**
   * Whether a request with this key comes from the trace of a withdrawal, which must read the page once more.
   * @param {Name} name
   * @param {string} key
   */
  async letsThrough({ key: entry, path }, key) {
    const answer = await this.#client.call("GET", "/entries", { query: { key: entry, path }, headers: { [LEARNING]: key } });
    return Boolean(answer?.headers[LEARNING]);
  }

  /** The requests of one turn share a call, which begins after they have all arrived. */
  #fence() {
    this.#nextFence ??= setImmediate().then(async () => {
      this.#nextFence = undefined;
      return (await this.#client.call("GET", "/entries", { query: { key: "" } }))?.headers["purgeboard-fence"]?.toString();
    });
    return this.#nextFence;
  }

  /**
   * @param {Name} name
   * @param {Entry} entry
   * @param {{ fence: string, ttl?: number, status?: number }} about
   * @returns {Promise<{ isVoid: boolean, withdrawn?: number }>}
   */
  async write({ tags, ...name }, entry, about) {
    const headers = { "purgeboard-tags": tags.join(), etag: `"${randomUUID()}"` };
    const answer = await this.#client.call("PUT", "/entries", { query: { ...name, ...about }, headers, body: serialize(entry) });
    this.#hold(name.key, undefined);
    if (answer?.status === 400 || answer?.status === 413) report(`${name.path ?? "data"} is not stored: ${answer.body}`);
    const withdrawn = answer?.status === 410 ? Number(answer.headers["purgeboard-withdrawn"]) : undefined;
    return { isVoid: answer?.status === 412, withdrawn };
  }

  /**
   * @param {string} key
   * @param {Held | undefined} held
   */
  #hold(key, held) {
    this.#bytes += (held?.bytes ?? 0) - (this.#held.get(key)?.bytes ?? 0);
    this.#held.delete(key);
    if (held) this.#held.set(key, held);
    if (this.#bytes <= HELD_BYTES) return;
    for (const [oldest, { bytes }] of this.#held) {
      this.#held.delete(oldest);
      if ((this.#bytes -= bytes) <= HELD_BYTES) break;
    }
  }
}

/**
 * Nothing, if a newer Node.js wrote it. A throwing `get` would turn the page into a 500.
 * @param {Buffer} body
 * @returns {Entry | undefined}
 */
function unpack(body) {
  try {
    return deserialize(body);
  } catch {
    return undefined;
  }
}
