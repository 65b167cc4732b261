// Calls Purgeboard's API. `fetch` is no use here: Next.js patches it to call this very cache.
import http from "node:http";
import https from "node:https";

/** Longer than the 2 s that a bust waits to be confirmed. */
const TIMEOUT_MS = 5_000;
/** After a failure, calls fail at once for this long, so that pages do not each wait out the timeout. */
const PAUSE_MS = 1_000;

/** @typedef {{ status: number, headers: http.IncomingHttpHeaders, body: Buffer }} Answer */
/** @typedef {{ query?: Record<string, string | number | undefined>, headers?: http.OutgoingHttpHeaders, body?: Buffer | string }} Call */

/** @param {string} message */
export function report(message) {
  console.error(`Purgeboard: ${message}`);
}

export class Client {
  #url = new URL(process.env.PURGEBOARD_URL || "http://127.0.0.1:8081");
  #authorization = `Bearer ${process.env.PURGEBOARD_TOKEN?.trim() ?? ""}`;
  #transport = this.#url.protocol === "https:" ? https : http;
  #agent = new this.#transport.Agent({ keepAlive: true });
  #failedAt = 0;

  /**
   * Null if Purgeboard cannot be used now. Any other answer is about this one call.
   * @param {string} method
   * @param {string} path
   * @param {Call} call
   * @returns {Promise<Answer | null>}
   */
  async call(method, path, call) {
    if (Date.now() - this.#failedAt < PAUSE_MS) return null;
    try {
      const answer = await this.#send(method, path, call);
      if (answer.status >= 300 && ![304, 400, 410, 412, 413].includes(answer.status)) {
        throw new Error(`it answered ${answer.status} ${answer.body.toString("utf8", 0, 500)}`);
      }
      if (this.#failedAt) report(`${this.#url.origin} is back.`);
      this.#failedAt = 0;
      return answer;
    } catch (error) {
      if (!this.#failedAt) report(`cannot use ${this.#url.origin}, so every request is rendered. ${error}`);
      this.#failedAt = Date.now();
      return null;
    }
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {Call} call
   * @returns {Promise<Answer>}
   */
  #send(method, path, { query, headers, body }) {
    let search = "";
    for (const [name, value] of Object.entries({ ...query, site: process.env.PURGEBOARD_SITE })) {
      if (value !== undefined) search += `${search ? "&" : "?"}${name}=${encodeURIComponent(value)}`;
    }
    const options = { method, path: `/api/v1${path}${search}`, agent: this.#agent, headers: { ...headers, authorization: this.#authorization } };
    return new Promise((resolve, reject) => {
      const request = this.#transport.request(this.#url, options, (response) => {
        /** @type {Buffer[]} */
        const chunks = [];
        response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
        response.on("end", () => resolve({ status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks) }));
      });
      const deadline = setTimeout(() => request.destroy(new Error(`no answer within ${TIMEOUT_MS} ms`)), TIMEOUT_MS);
      request.on("close", () => clearTimeout(deadline)).on("error", reject).end(body);
    });
  }
}
