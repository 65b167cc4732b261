import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { listen } from "./daemons.js";

/** `/stories` lists them and `/stories/SLUG` gives one. A POST is a `withdraw_hook`. */
async function answerAboutStories(stories, request) {
  if (request.method === "POST") {
    const { action, urls } = await json(request);
    for (const story of stories.filter(({ slug }) => urls.some((url) => url.endsWith(`/${slug}`)))) story.isDraft = action === "withdraw";
  }
  const [published, slug] = [stories.filter(({ isDraft }) => !isDraft), request.url.split("/")[2]];
  return JSON.stringify(slug ? (published.find((story) => story.slug === slug) ?? null) : published);
}

/** A CMS for the test apps. Each other answer is `v` and the number of times that its path has been asked for, and waits for `barrier`. */
export async function startCms() {
  const cms = { asked: {}, barrier: null, stories: [] };
  const server = createServer(async (request, response) => {
    const { url } = request;
    if (url.startsWith("/stories")) return response.end(await answerAboutStories(cms.stories, request));
    const text = `v${(cms.asked[url] = (cms.asked[url] ?? 0) + 1)}`;
    await cms.barrier;
    response.end(text);
  });
  return Object.assign(cms, { url: await listen(server), stop: () => server.close() });
}
