// Busts on their way to Purgeboard. Each is a file until it is recorded, so it outlives the process.
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

import { report } from "./client.js";

const RETRY_MS = 1_000;
/** A bust is applied within this. The rest of its call waits for other replicas and edges. */
const APPLIED_MS = 100;
const AT_ONCE = 32;
/** More than this become one flush. */
const MOST_WAITING = 1_000;
const EVERY_PAGE = "_N_T_/layout";

export class Busts {
  #client;
  #folder;
  /** The bodies of those that failed, by idempotency key. @type {Map<string, string>} */
  #waiting = new Map();
  /** @type {Promise<void> | undefined} */
  #retrying;
  /** Next.js answers a `revalidateTag` without waiting for it, so the next read does. @type {Promise<unknown>} */
  applied = Promise.resolve();

  /**
   * @param {import("./client.js").Client} client
   * @param {string} folder
   */
  constructor(client, folder) {
    this.#client = client;
    this.#folder = folder;
    this.#onDisk(() => {
      mkdirSync(folder, { recursive: true });
      for (const name of readdirSync(folder).filter((name) => name.endsWith(".json"))) {
        this.#onDisk(() => this.#waiting.set(name, readFileSync(join(folder, name), "utf8")));
      }
    });
    setInterval(() => this.catchUp(), RETRY_MS).unref();
  }

  /** While any waits, the store may hold pages that it voids. */
  get areWaiting() {
    return this.#waiting.size > 0;
  }

  /**
   * @param {string[]} tags
   * @param {"purge" | "stale"} mode
   */
  async send(tags, mode, why = "asked") {
    const replaced = this.#waiting.size >= MOST_WAITING ? [...this.#waiting.keys()] : [];
    const reason = `Next.js on ${hostname()}, ${why} at ${new Date().toISOString()}`;
    const name = `${randomUUID()}.json`;
    const body = JSON.stringify(replaced.length ? { tags: [EVERY_PAGE], reason } : { tags, mode, reason });
    this.#onDisk(() => {
      writeFileSync(join(this.#folder, `${name}.draft`), body);
      renameSync(join(this.#folder, `${name}.draft`), join(this.#folder, name));
    });
    if (replaced.length) this.#waiting.set(name, body);
    replaced.forEach((name) => this.#forget(name));
    const delivered = this.#deliver(name, body);
    this.applied = Promise.all([this.applied, Promise.race([delivered, setTimeout(APPLIED_MS)])]).then(() => {});
    if (!(await delivered)) {
      this.#waiting.set(name, body);
      report(`a bust of ${tags.join(" ")} is kept, and will be sent again. ${this.#waiting.size} waiting.`);
    }
  }

  catchUp() {
    this.#retrying ??= this.#retry().finally(() => (this.#retrying = undefined));
    return this.#retrying;
  }

  async #retry() {
    while (this.areWaiting) {
      const some = [...this.#waiting].slice(0, AT_ONCE);
      if ((await Promise.all(some.map(([name, body]) => this.#deliver(name, body)))).includes(false)) return;
    }
  }

  /**
   * False if it must be sent again.
   * @param {string} name
   * @param {string} body
   */
  async #deliver(name, body) {
    const answer = await this.#client.call("POST", "/busts", { headers: { "idempotency-key": name }, body });
    if (!answer) return false;
    if (answer.status >= 400) report(`the bust ${body} was refused: ${answer.body}`);
    this.#forget(name);
    return true;
  }

  /** @param {string} name */
  #forget(name) {
    this.#waiting.delete(name);
    this.#onDisk(() => rmSync(join(this.#folder, name), { force: true }));
  }

  /** @param {() => unknown} work */
  #onDisk(work) {
    try {
      work();
    } catch (error) {
      report(`busts that wait are kept in memory only. ${error}`);
    }
  }
}
