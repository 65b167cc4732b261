import { createServer } from "node:http";
import { listen } from "./daemons.js";

import { confirm, expect, open, serve, test, visit } from "./fixtures.js";

test("a withdrawal is followed to verified", async ({ operator: page, demo }) => {
  await visit(`${demo.site}/en`);
  await open(page, "Posts");
  await page.getByRole("link", { name: "Withdraw One tag, many pages" }).click();
  await page.getByLabel("Answer with").selectOption("451");
  await confirm(page, "Withdraw post", "A court order");

  await expect(page.getByText(/and verified by probes/)).toBeVisible();
  await expect(page.getByRole("row", { name: /\/de\/blog\/tags .*gone.*451/ })).toBeVisible();
  await expect(page.getByRole("row", { name: /\/de\/blog\/tags\/print .*gone.*451/ })).toBeVisible();
  await expect(page.getByRole("heading", { name: /^Trace: 2 copies, 0 mentions, \d+ cleared/ })).toBeVisible();
  expect((await visit(`${demo.site}/en`)).text).not.toContain("/en/blog/tags");
  await expect(page.getByText(/Not checked: Copies in browsers/)).toBeVisible();
});

test("a target that refuses is retried, and one that lies ends as still served", async ({ page }) => {
  let purgeStatus = 410;
  const site = createServer((request, answer) => {
    answer.writeHead(request.method === "POST" ? purgeStatus : 200).end("The old article");
  });
  const url = await listen(site);
  const server = await serve(`origin = '${url}'\npublic_url = '${url}'\n[[site.edge]]\nkind = 'webhook'\nname = 'cdn'\nurl = '${url}'`);
  try {
    await server.signIn(page, "/purge?action=withdraw&urls=/a");
    await page.getByLabel(/^Reason/).fill("Wrong figures");
    await page.getByRole("button", { name: "Withdraw 1 URL" }).click();
    await expect(page.getByRole("row", { name: /cdn answered 410.*failed/ })).toBeVisible();
    purgeStatus = 204;
    await page.getByRole("button", { name: "Retry" }).click();

    await expect(page.getByText("Old content is still served by the edge layer.")).toBeVisible();
    await expect(page.getByRole("row", { name: /public address still served 200/ })).toBeVisible();
    await open(page, "Overview");
    await expect(page.getByText("Probes found old content after 1 bust.")).toBeVisible();
  } finally {
    await server.stop();
    site.close();
  }
});
