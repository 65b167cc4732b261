import { createRequire } from "node:module";

export default {
  // Without a URL it is the benchmark's peer, with Next.js's own cache.
  ...(process.env.PURGEBOARD_URL && {
    cacheHandler: createRequire(import.meta.url).resolve("@purgeboard/next"),
    cacheMaxMemorySize: 0,
  }),
  basePath: process.env.BASE_PATH,
  rewrites: () => [{ source: "/articles/:slug", destination: "/blog/:slug" }, { source: "/older/:slug", destination: "/old/:slug" }],
  generateBuildId: () => "always-the-same",
  turbopack: { root: `${import.meta.dirname}/..` },
};
