import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { test as base, expect } from "@playwright/test";

export { expect };

export const ADMIN_TOKEN = "a-token-for-the-browser-tests";
const BINARY = resolve(import.meta.dirname, "..", process.env.CARGO_TARGET_DIR ?? "target", "debug/purgeboard");

/** Starts the real binary on free ports, and returns the addresses that it prints. */
export async function start(...args) {
  const child = spawn(BINARY, args, {
    env: {
      ...process.env,
      PURGEBOARD_ADMIN_TOKEN: ADMIN_TOKEN,
      PURGEBOARD_LOG: "error",
      PURGEBOARD_LISTEN: "127.0.0.1:0",
      PURGEBOARD_CONSOLE: "127.0.0.1:0",
    },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const printed = {};
  for await (const line of createInterface({ input: child.stdout })) {
    const [, name, address] = line.match(/^([^:]+): +(\S+)/);
    printed[name] = address;
    if (name === "Console") break;
  }
  expect(printed.Console, "the server started").toBeTruthy();
  const api = async (method, path, body) => {
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
    const answer = await fetch(`${printed.Console}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    expect(answer.status, await answer.clone().text()).toBeLessThan(300);
    return answer.status === 204 ? null : answer.json();
  };
  /** Sends a bust or a withdrawal, and returns its id once it is confirmed. */
  const bust = async (path, body) => {
    const { id } = await api("POST", path, body);
    await expect.poll(async () => (await api("GET", `/busts/${id}`)).confirmed_at).toBeTruthy();
    return id;
  };
  const stop = async () => {
    child.kill();
    await exited;
  };
  const signIn = async (page, next, name = "on-call", role = "operator") => {
    const password = "a long enough password";
    await api("POST", "/operators", { name, role, password });
    await page.goto(printed.Console + next);
    await page.getByLabel("Name").fill(name);
    await page.getByLabel("Password").fill(password);
    await page.getByRole("button", { name: "Sign in" }).click();
  };
  return { site: printed.Site, console: printed.Console, link: printed["Sign in"], switch: printed.Switch, api, bust, signIn, stop };
}

/** Serves one site, whose table goes on with `site`. A restart keeps its folder and its console's port. */
export async function serve(site, ...flags) {
  const folder = mkdtempSync(resolve(tmpdir(), "purgeboard-"));
  writeFileSync(`${folder}/site.toml`, `data = 'data'\n[[site]]\nname = 'blog'\n${site}`);
  const run = (...more) => start("serve", "--config", `${folder}/site.toml`, ...flags, ...more);
  let running = await run();
  return {
    ...running,
    pause: () => running.stop(),
    resume: async () => {
      running = await run("--console", new URL(running.console).host, "--listen", new URL(running.site).host);
    },
    stop: async () => {
      await running.stop();
      rmSync(folder, { recursive: true });
    },
  };
}

/** As the quick start does it, with no config file. */
async function serveOrigin(origin, ...flags) {
  const folder = mkdtempSync(resolve(tmpdir(), "purgeboard-"));
  const running = await start("serve", "--origin", origin, "--data", folder, ...flags);
  return { ...running, stop: () => running.stop().then(() => rmSync(folder, { recursive: true })) };
}

export const test = base.extend({
  /** More lines for the table of the site that `gateway` serves. */
  siteConfig: ["", { option: true }],

  /** The address that `gateway` stands before. A spec that uses it extends this. */
  origin: undefined,

  /** An empty gateway that keeps pages for five minutes. */
  gateway: async ({ origin, siteConfig }, use) => {
    const ttl = ["--ttl", "5m"];
    const gateway = await (siteConfig ? serve(`origin = '${origin}'\n${siteConfig}`, ...ttl) : serveOrigin(origin, ...ttl));
    await use(gateway);
    await gateway.stop();
  },

  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  demo: async ({}, use) => {
    const demo = await start("demo");
    await use(demo);
    await demo.stop();
  },

  /** A page that is signed in. The test fails if the browser logs an error, as it does when hydration fails. */
  operator: async ({ page, demo }, use) => {
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => {
      const isStatus = message.text().startsWith("Failed to load resource");
      if (message.type() === "error" && !isStatus) errors.push(message.text());
    });
    await page.goto(demo.link);
    await use(page);
    expect(errors).toEqual([]);
  },
});

export async function visit(url, options) {
  const answer = await fetch(url, options);
  const { status, headers } = answer;
  return { status, headers, cache: headers.get("cache-status"), text: await answer.text() };
}

export async function open(page, name) {
  await page.getByRole("navigation", { name: "Console" }).getByRole("link", { name }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
}

export async function isLive(page) {
  await expect(page.getByText("live", { exact: true }).first()).toBeVisible();
}

/** A receipt's verdict once it is confirmed. A withdrawal may still be being traced. */
export const CONFIRMED = /^(Confirmed in|Blocked on every replica)/;

export async function confirm(page, button, reason) {
  await page.getByLabel(/^Reason/).fill(reason);
  await page.getByRole("button", { name: button }).click();
  await expect(page.getByText(CONFIRMED)).toBeVisible();
}
