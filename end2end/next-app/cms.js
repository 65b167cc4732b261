/** Data from the test's own CMS, which is away during the build. */
export async function read(path, tags) {
  if (!process.env.CMS) return "built";
  return (await fetch(process.env.CMS + path, { next: { tags, revalidate: 300 } })).text();
}

/** The published stories, newest first. Nothing here has a tag. */
export async function stories() {
  return process.env.CMS ? JSON.parse(await read("/stories")) : [];
}

export async function story(slug) {
  return process.env.CMS ? JSON.parse(await read(`/stories/${slug}`)) : null;
}
