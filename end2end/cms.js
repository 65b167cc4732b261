import { createServer } from "node:http";

import { listen } from "./daemons.js";

/** A CMS for the test apps. Each answer is `v` and the number of times that its path has been asked for, and waits for `barrier`. */
export async function startCms() {
  const cms = { asked: {}, barrier: null };
  const server = createServer(async ({ url }, response) => {
    const text = `v${(cms.asked[url] = (cms.asked[url] ?? 0) + 1)}`;
    await cms.barrier;
    response.end(text);
  });
  return Object.assign(cms, { url: await listen(server), stop: () => server.close() });
}
