// Stories for real sites to publish, and a look at where they can be read, with no help from the trace.
import { createHash } from "node:crypto";

import { expect, visit } from "./fixtures.js";

const WORDS = `harbour council winter budget bridge school market river tenants railway orchard museum workers evening
  repairs island doctors festival timber library delayed opened praised counted refused measured promised borrowed
  the a of and before after near without every several northern quiet costly older public narrow`.split(/\s+/);

/** Its title has `name` in it, and each paragraph has `name` with `ians` after it. No two stories share a passage. */
export function story(name) {
  const words = (seed) => [...createHash("sha256").update(name + seed).digest()].map((byte) => WORDS[byte % WORDS.length]).join(" ");
  const paragraphs = [1, 2, 3, 4].map((number) => `The ${name}ians didn't mind ${words(number)}. So ${words(-number)}.`);
  return { name, title: `${name} Pier's owners & the missing money`, paragraphs };
}

/** What a visitor reads of a story at each path: `title`, `text` or both, or else the status. */
export async function readings(site, paths, { name }, headers) {
  const read = async (path) => {
    const { status, text } = await visit(site + path, { headers, redirect: "manual" });
    const shown = [text.includes(`${name} Pier`) && "title", text.includes(`${name}ians`) && "text"].filter(Boolean);
    return [path, shown.join(" and ") || status];
  };
  return Object.fromEntries(await Promise.all(paths.map(read)));
}

/** The paths among `readings` that show something. */
export const showing = (found) => Object.keys(found).filter((path) => typeof found[path] === "string");

export const each = (paths, value) => Object.fromEntries(paths.map((path) => [path, value]));

export const urlsOf = (trails) => trails.map(({ url }) => url).sort();

/** Waits until the trace has judged a withdrawal so, and returns the receipt. */
export async function judged(gateway, id, state) {
  let receipt;
  const verdict = async () => {
    receipt = await gateway.api("GET", `/busts/${id}`);
    return { state: receipt.state, trace: receipt.trace, probes: receipt.verification };
  };
  await expect.poll(verdict, { intervals: [200] }).toMatchObject({ state, trace: { stage: "watching" } });
  return receipt;
}

export async function expectValidFeed(page, url) {
  const { status, text } = await visit(url);
  const mistake = await page.evaluate((xml) => new DOMParser().parseFromString(xml, "text/xml").querySelector("parsererror")?.textContent, text);
  expect([status, mistake], url).toEqual([200, undefined]);
}
