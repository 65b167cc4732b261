import { freePort, startDaemon } from "./daemons.js";

import { expect, isLive, open, serve, test } from "./fixtures.js";

const ORIGIN = "origin = 'http://127.0.0.1:1'";
const state = (page) => page.locator(".bar").getByRole("status");

test("a command whose answer is lost is held, sent again, and acts once", async ({ operator: page, demo }) => {
  let tries = 0;
  await page.route("**/console/act", async (route) => {
    if (++tries > 2) return route.continue();
    await route.fetch({ headers: { ...route.request().headers(), origin: demo.console } });
    await route.abort("connectionreset");
  });
  await page.goto(`${demo.console}/purge?tags=posts`);
  await isLive(page);
  await page.getByLabel(/^Reason/).fill("Once only");
  await page.getByRole("button", { name: /^Purge \d/ }).click();
  await expect(page.getByText(/pending\. No answer has come/)).toBeVisible();

  await expect(page.getByText(/^Confirmed in/)).toBeVisible();
  await expect(page.getByText(/: pending\./)).toBeHidden();
  expect((await demo.api("GET", "/busts")).items).toHaveLength(1);
});

test("an outcome that cannot be learned is unknown, and lost access is final", async ({ page, demo }) => {
  await demo.signIn(page, "/purge?tags=posts");
  await isLive(page);
  await page.route("**/console/act", (route) => route.abort("connectionreset"));
  await page.getByLabel(/^Reason/).fill("Who knows");
  await page.getByRole("button", { name: /^Purge \d/ }).click();
  await expect(page.getByText(/No answer has come/)).toBeVisible();

  await demo.api("DELETE", "/operators/on-call");
  await expect(state(page)).toHaveText("failed");
  await page.unroute("**/console/act");
  await expect(page.getByText(/: unknown\./)).toBeVisible();
  await expect(page.getByText("Your access has ended.")).toBeVisible();
});

test("a page heals across a restart, also one that was opened meanwhile", async ({ page }) => {
  const server = await serve(ORIGIN);
  try {
    await server.signIn(page, "/posts");
    await isLive(page);
    await server.pause();
    await expect(state(page)).toHaveText("joining");
    await page.getByRole("link", { name: "Busts" }).click();
    await expect(page.getByText("The server cannot be reached.")).toBeVisible();
    await expect(page.getByRole("link", { name: "Try again" })).toBeVisible();

    await server.resume();
    await server.api("POST", "/flushes", { reason: "After the restart" });
    await expect(page.getByText("After the restart")).toBeVisible();
    await expect(state(page)).toHaveText("live");
  } finally {
    await server.stop();
  }
});

test("a socket that goes silent is replaced, and nothing is missed", async ({ page, demo }) => {
  let sockets = 0;
  let isMuted = false;
  await page.routeWebSocket(/\/console\/live/, (socket) => {
    const isFirst = ++sockets === 1;
    socket.connectToServer().onMessage((message) => (isFirst && isMuted) || socket.send(message));
  });
  await demo.signIn(page, "/posts");
  await isLive(page);
  isMuted = true;
  await demo.api("DELETE", "/posts/tags");
  await expect(page.getByText("One tag, many pages")).toBeHidden();
  expect(sockets).toBe(2);
});

test("the console stays live while NATS is away, and an incident takes notes", async ({ page }) => {
  const port = await freePort();
  const nats = await startDaemon(["nats-server", "--addr", "127.0.0.1", "--port", port], { isReady: (log) => log.includes("Server is ready") });
  const server = await serve(ORIGIN, "--nats", `nats://127.0.0.1:${port}`);
  try {
    await server.signIn(page, "/outages");
    await isLive(page);
    await nats.stop();
    const bar = page.locator('.timeline .wide a[href^="/incidents/"]');
    await expect(bar.locator("title")).toContainText("UTC, for");
    await bar.click();
    await isLive(page);
    await page.getByLabel("New note").fill("Half a <b>thought");
    await server.api("POST", "/flushes", { reason: "In spite of the bus" });
    await expect(page.getByRole("row", { name: /confirmed.*In spite of the bus/ })).toBeVisible();

    await page.getByRole("button", { name: "Add note" }).click();
    await expect(page.getByRole("listitem").filter({ hasText: "on-call" })).toContainText("Half a <b>thought");
    await expect(page.getByLabel("New note")).toHaveValue("");
    await expect(state(page)).toHaveText("live");
  } finally {
    await nats.stop();
    await server.stop();
  }
});

test("rows wait behind a button once the reader has scrolled, and loaded history stays", async ({ operator: page, demo }) => {
  await Promise.all(Array.from({ length: 70 }, (_, n) => demo.api("POST", "/busts", { tags: [`old-${n}`] })));
  await open(page, "Busts");
  await isLive(page);
  await page.getByRole("link", { name: "Show more" }).click();
  await expect(page.locator("tbody tr")).toHaveCount(70);
  const scrolled = await page.evaluate(() => scrollY);
  expect(scrolled).toBeGreaterThan(0);

  for (const tag of ["new-1", "new-2"]) await demo.api("POST", "/busts", { tags: [tag] });
  const button = page.getByRole("button", { name: "2 new" });
  await expect(button).toBeVisible();
  await expect(page.locator("tbody tr")).toHaveCount(70);
  expect(await page.evaluate(() => scrollY)).toBe(scrolled);
  await button.click();
  await expect(page.locator("tbody tr")).toHaveCount(72);
});

test("an open row stays open as rows move, and operators see each other", async ({ operator: page, demo, browser }) => {
  await demo.api("POST", "/tokens", { name: "first", role: "viewer" });
  await open(page, "Access");
  await isLive(page);
  await page.getByText("Revoke", { exact: true }).click();
  await demo.api("POST", "/tokens", { name: "second", role: "viewer" });
  await expect(page.getByRole("row", { name: /^second active/ })).toBeVisible();
  await expect(page.getByRole("button", { name: /^Revoke \w/ })).toHaveText(["Revoke first"]);

  const other = await browser.newPage();
  await demo.signIn(other, "/", "night-shift", "viewer");
  await expect(page.getByText("Also here: night-shift")).toBeVisible();
  await other.close();
  await expect(page.getByText("Also here")).toBeHidden();
});

test("a refused view fails alone and is not asked for again", async ({ page, demo }) => {
  await demo.signIn(page, "/", "reader", "viewer");
  await isLive(page);
  let refusedReads = 0;
  page.on("request", (request) => (refusedReads += Number(request.postData()?.includes('"Access"') ?? false)));
  await page.getByRole("link", { name: "Access" }).click();
  await expect(page.getByRole("alert")).toContainText("This needs the admin role");
  await demo.api("POST", "/tokens", { name: "news", role: "viewer" });
  await demo.signIn(await page.context().browser().newPage(), "/", "another");
  await expect(page.getByText("Also here: another")).toBeVisible();
  expect(refusedReads).toBe(1);
  await open(page, "Posts");
});

test("a late answer for a view that was left installs nothing", async ({ operator: page, demo }) => {
  await demo.api("POST", "/busts", { tags: ["slow"], reason: "For the slow filter" });
  await demo.api("POST", "/busts", { tags: ["quick"], reason: "For the quick filter" });
  await open(page, "Busts");
  await isLive(page);
  let release;
  const barrier = new Promise((resolve) => (release = resolve));
  await page.route("**/console/read", async (route) => {
    if (route.request().postData().includes('"slow"')) await barrier;
    await route.continue();
  });
  for (const tag of ["slow", "quick"]) {
    await page.getByLabel("Tag").fill(tag);
    await page.getByLabel("Tag").press("Enter");
  }
  release();
  await expect(page).toHaveURL(/\/busts\?tag=quick$/);
  await expect(page.locator("tbody tr")).toHaveText([/For the quick filter/]);
});
