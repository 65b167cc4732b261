// What needs WordPress's own cookies works through the gateway, and stays with the person who has them.
import { expect } from "./fixtures.js";
import { visitAsStranger, visitUntilHit } from "./visitors.js";
import { signIn, test } from "./wordpress/fixtures.js";

const COOKIE_SETTINGS = ["", 'ignore_cookies = ["*"]', 'only_cookies = ["some_cookie"]'];
const ADMIN_BAR = "wpadminbar";

async function expectHiddenFromStrangers(url, secret) {
  for (const { text } of await visitUntilHit(url)) expect(text, url).not.toContain(secret);
}

for (const siteConfig of COOKIE_SETTINGS) {
  test.describe(`with ${siteConfig || "the default settings"}`, () => {
    test.use({ siteConfig });

    test("an editor signs in and changes a post, which readers get after a purge", async ({ gateway, wordpress, newVisitor }) => {
      const [post, editor, page] = await Promise.all([wordpress.addPost(), wordpress.addUser("editor"), newVisitor()]);
      const url = gateway.site + post.path;
      await visitUntilHit(url);
      await signIn(page, editor);
      await page.goto(`/wp-admin/post.php?post=${post.id}&action=edit`);
      await page.getByRole("document", { name: "Paragraph block" }).fill("A correction.");
      await page.getByRole("button", { name: "Update", exact: true }).click();
      await expect(page.getByRole("button", { name: "Dismiss this notice" })).toContainText("Post updated.");

      await page.goto(url);
      await expect(page.getByText("A correction.")).toBeVisible();
      expect((await visitAsStranger(url)).text).toContain(post.text);
      await gateway.bust("/busts", { urls: [url] });
      expect((await visitAsStranger(url)).text).toContain("A correction.");
    });

    test("a forgotten password is reset by the mailed link", async ({ wordpress, newVisitor }) => {
      const [author, page] = await Promise.all([wordpress.addUser("author"), newVisitor()]);
      await page.goto("/wp-login.php?action=lostpassword");
      await page.getByLabel("Username or Email Address").fill(author.email);
      await page.getByRole("button", { name: "Get New Password" }).click();
      await expect(page.getByText("Check your email")).toBeVisible();

      const { message } = (await wordpress.mail()).find(({ to }) => to === author.email);
      await page.goto(message.match(/http\S+action=rp\S+/)[0]);
      const password = "seven gulls over the harbour wall";
      const field = page.getByLabel("New password", { exact: true });
      // A script suggests one, and would overwrite ours.
      await expect(field).toHaveValue(/./);
      await field.fill(password);
      await page.getByRole("button", { name: "Save Password" }).click();
      await expect(page.getByText("Your password has been reset.")).toBeVisible();
      await signIn(page, { ...author, password });
    });

    test("the admin bar, drafts and previews never reach a stranger", async ({ gateway, wordpress, newVisitor }) => {
      const [post, draft] = await Promise.all([wordpress.addPost(), wordpress.addPost({ post_status: "draft" })]);
      const page = await newVisitor();
      await signIn(page, await wordpress.addUser("editor"));

      // In the first round the editor meets an empty store, and in the second the strangers' copies.
      for (let round = 0; round < 2; round++) {
        for (const path of ["/", post.path]) {
          await page.goto(path);
          await expect(page.locator(`#${ADMIN_BAR}`)).toBeVisible();
          await expectHiddenFromStrangers(gateway.site + path, ADMIN_BAR);
        }
        for (const path of [draft.path, `${draft.path}&preview=true`]) {
          await page.goto(path);
          await expect(page.getByText(draft.text)).toBeVisible();
          expect(await visitAsStranger(gateway.site + path)).toMatchObject({ status: 404, text: expect.not.stringContaining(draft.text) });
        }
        const record = `/wp-json/wp/v2/posts/${draft.id}`;
        const nonce = await (await page.request.get("/wp-admin/admin-ajax.php?action=rest-nonce")).text();
        expect(await (await page.request.get(record, { headers: { "x-wp-nonce": nonce } })).text()).toContain(draft.text);
        expect((await visitAsStranger(gateway.site + record)).status).toBe(401);
        expect((await visitAsStranger(`${gateway.site}/wp-admin/`)).status).toBe(302);
      }
    });

    test("a post that a subscriber has unlocked stays locked for strangers", async ({ gateway, newVisitor }) => {
      const [path, text] = ["/2024/03/02/locked-report/", "The text of Locked report."];
      const page = await newVisitor();
      await page.goto(path);
      await page.getByLabel("Password").fill("for-subscribers");
      await page.getByRole("button", { name: "Enter" }).click();
      await expect(page.getByText(text)).toBeVisible();
      await expectHiddenFromStrangers(gateway.site + path, text);

      // WordPress does not mark the unlocked page as private, and now it is the first to be fetched.
      await gateway.bust("/busts", { urls: [path] });
      await page.reload();
      await expect(page.getByText(text)).toBeVisible();
      await expectHiddenFromStrangers(gateway.site + path, text);
    });
  });
}
