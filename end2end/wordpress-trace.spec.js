// A real WordPress that sends no tags, and a post that is withdrawn from it by one URL.
import { expect, visit } from "./fixtures.js";
import { each, expectValidFeed, judged, readings, showing, story, urlsOf } from "./tracing.js";
import { signIn, test } from "./wordpress/fixtures.js";

/** Publishes a post, and names every address at which WordPress shows it. */
async function publish(wordpress, gateway, name) {
  const [subject, topic] = [story(name), name.toLowerCase()];
  const others = ["Upper", "Lower"].map((side) => story(side + topic));
  const post = await wordpress.call("Fixture\\addFeature", topic, [others[0], subject, others[1]]);
  const { id, path } = post;
  const oEmbed = `/wp-json/oembed/1.0/embed?url=${encodeURIComponent(gateway.site + path)}`;
  const [, year, month, day] = path.split("/");
  return {
    ...post,
    subject,
    others,
    shortlink: `/?p=${id}`,
    copies: [
      ...["", "2/", "embed/", "comment-page-1/", "feed/", "feed/atom/", `?replytocom=${post.comment}`].map((end) => path + end),
      ...[`/wp-json/wp/v2/posts/${id}`, `/?rest_route=/wp/v2/posts/${id}`, `/?p=${id}&feed=rss2`, oEmbed, `${oEmbed}&format=xml`],
    ],
    feeds: ["/feed/", "/feed/atom/", "/feed/rdf/", "/comments/feed/", `/category/${topic}-news/feed/`, `/search/${topic}ians/feed/rss2/`],
    lists: [
      ...["/", `/${year}/`, `/${year}/${month}/`, `/${year}/${month}/${day}/`, `/category/${topic}-news/`, `/tag/${topic}/`],
      ...["/author/administrator/", `/?s=${topic}ians`, "/wp-json/wp/v2/posts", `/wp-json/wp/v2/search?search=${topic}`],
      ...post.neighbours,
    ],
    // It has only a link, and answers 401 once the post is a draft.
    commentList: `/wp-json/wp/v2/comments?post=${id}`,
  };
}

const isInSitemap = async ({ site }, { path }) => (await visit(`${site}/wp-sitemap-posts-post-1.xml`)).text.includes(path);

async function expectShown(gateway, post, paths) {
  await expect.poll(async () => showing(await readings(gateway.site, paths, post.subject))).toEqual(paths);
  expect(await isInSitemap(gateway, post)).toBe(true);
}

async function expectNeighboursUp(gateway, { neighbours, others }) {
  for (const [place, path] of neighbours.entries()) {
    const paths = [path, `${path}embed/`, "/", "/feed/"];
    expect(await readings(gateway.site, paths, others[place])).toEqual(each(paths, "title and text"));
  }
}

test.describe("with a hook", () => {
  test.use({ siteConfig: ({ wordpress }, use) => use(`withdraw_hook = '${wordpress.url}/?withdraw-hook'`) });

  test("one withdrawal leaves the post at no address, and a restore brings it back", async ({ gateway, wordpress }) => {
    const post = await publish(wordpress, gateway, "Norwick");
    const everywhere = [...post.copies, ...post.feeds, ...post.lists];
    await expectShown(gateway, post, everywhere);
    const wordless = [post.commentList, post.photoPage, `/wp-json/wp/v2/media/${post.photo}`];
    expect(await readings(gateway.site, wordless, post.subject)).toEqual(each(wordless, 200));

    const { id } = await gateway.api("POST", "/withdrawals", { urls: [gateway.site + post.path] });
    const { trace } = await judged(gateway, id, "verified");
    expect(await readings(gateway.site, [...everywhere, post.shortlink], post.subject)).toEqual({
      ...each([...post.copies, post.shortlink], 404),
      ...each([...post.feeds, ...post.lists], 200),
    });
    expect(await isInSitemap(gateway, post)).toBe(false);
    expect(urlsOf(trace.still_reachable)).toEqual([post.photoFile]);
    await expectNeighboursUp(gateway, post);

    await gateway.api("DELETE", `/withdrawals/${id}`);
    await expectShown(gateway, post, everywhere);
  });

  test("a shortlink stands for its post, though nothing of it was stored", async ({ gateway, wordpress }) => {
    const post = await publish(wordpress, gateway, "Harlow");
    const some = [post.path, `${post.path}2/`, "/", "/feed/", "/tag/harlow/"];
    const { id } = await gateway.api("POST", "/withdrawals", { urls: [post.shortlink] });
    await judged(gateway, id, "verified");
    expect(await wordpress.call("get_post_status", post.id)).toBe("draft");
    expect(showing(await readings(gateway.site, some, post.subject))).toEqual([]);

    await gateway.api("DELETE", `/withdrawals/${id}`);
    await expectShown(gateway, post, some);
  });
});

test("with no hook the copies are blocked and the lists are named, until an editor unpublishes", async ({ gateway, wordpress, newVisitor }) => {
  const [post, editor, page] = await Promise.all([publish(wordpress, gateway, "Eastby"), wordpress.addUser("editor"), newVisitor()]);
  const everyOther = (paths) => paths.filter((_, place) => place % 2 === 0);
  await expectShown(gateway, post, [...everyOther(post.copies), ...everyOther(post.feeds), ...post.lists]);

  const { id } = await gateway.api("POST", "/withdrawals", { urls: [post.path, post.photoFile] });
  const { trace } = await judged(gateway, id, "still_served");
  expect(urlsOf(trace.mentions)).toEqual(post.lists.toSorted());
  const blocked = [...post.copies, post.shortlink, post.photoFile, post.photoFile.replace(".jpg", "-300x200.jpg")];
  // The cookie comes first, so that it meets the copies that nobody has reported.
  for (const headers of [{ cookie: "wordpress_logged_in_x=1" }, {}]) {
    expect(await readings(gateway.site, [...blocked, ...post.feeds], post.subject, headers)).toEqual({ ...each(blocked, 404), ...each(post.feeds, 200) });
  }
  for (const feed of post.feeds) await expectValidFeed(page, gateway.site + feed);
  expect(await isInSitemap(gateway, post)).toBe(false);
  await expectNeighboursUp(gateway, post);

  await signIn(page, editor);
  await page.goto(`/wp-admin/post.php?post=${post.id}&action=edit`);
  await page.getByRole("button", { name: "Switch to draft" }).click();
  await page.getByRole("button", { name: "OK", exact: true }).click();
  await expect(page.getByRole("button", { name: "Dismiss this notice" })).toContainText("Post reverted to draft.");
  await judged(gateway, id, "verified");
  expect(showing(await readings(gateway.site, post.lists, post.subject))).toEqual([]);
});
