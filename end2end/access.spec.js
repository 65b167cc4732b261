import { expect, isLive, open, test } from "./fixtures.js";

const PASSWORD = "twelve characters or more";

async function signIn(page, name, password) {
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Sign in" }).click();
}

test("an admin adds a viewer, who can look but not act", async ({ operator: page, demo }) => {
  await open(page, "Access");
  const form = page.getByRole("form", { name: "Add an operator" });
  await form.getByLabel("Name").fill("night-shift");
  await form.getByLabel("Role").selectOption("viewer");
  await form.getByLabel("New password").fill(PASSWORD);
  await form.getByRole("button", { name: "Add operator" }).click();
  await expect(page.getByText("Added night-shift as viewer")).toBeVisible();
  await page.getByRole("button", { name: "Sign out" }).click();

  await page.goto(demo.link);
  await expect(page.getByRole("alert")).toContainText("This link has been used");
  await page.goto(`${demo.console}/posts`);
  await signIn(page, "night-shift", "not the password");
  await expect(page.getByRole("alert")).toContainText("wrong");
  await signIn(page, "Night-Shift", PASSWORD);
  const withdraw = page.getByRole("button", { name: "Withdraw One tag, many pages" });
  await expect(withdraw).toBeDisabled();
  await expect(withdraw).toHaveAttribute("title", "Needs the operator role");

  await isLive(page);
  await demo.api("DELETE", "/operators/night-shift");
  await expect(page.getByRole("alert")).toContainText("Your access has ended");
});

test("a token is shown once, works, and stops working when revoked", async ({ operator: page, demo }) => {
  await open(page, "Access");
  const form = page.getByRole("form", { name: "Create a token" });
  await form.getByLabel("Name").fill("deploy");
  await form.getByRole("button", { name: "Create token" }).click();
  const token = await page.getByLabel("Token").inputValue();
  const status = async () => (await fetch(`${demo.console}/api/v1/tags`, { headers: { authorization: `Bearer ${token}` } })).status;
  expect(await status()).toBe(200);

  await page.getByRole("link", { name: "Back to access" }).click();
  await page.getByText("Revoke", { exact: true }).click();
  expect(await page.content()).not.toContain(token);
  await page.getByRole("button", { name: "Revoke deploy" }).click();
  await expect(page.getByRole("row", { name: /deploy.*revoked/ })).toBeVisible();
  expect(await status()).toBe(401);
});

test("a page of the site cannot post to the console, though it shares its host", async ({ operator: page, demo }) => {
  await page.goto(`${demo.site}/en`);
  await page.setContent(`<form method="post" action="${demo.console}/console/act"><button name="action" value="flush">Go</button></form>`);
  await page.getByRole("button", { name: "Go" }).click();
  await expect(page.getByRole("alert")).toContainText("not sent from one of the console's own pages");
  expect((await demo.api("GET", "/busts")).items).toEqual([]);
});
