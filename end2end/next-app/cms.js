/** Data from the test's own CMS, which is away during the build. */
export async function read(path, tags) {
  if (!process.env.CMS) return "built";
  return (await fetch(process.env.CMS + path, { next: { tags, revalidate: 300 } })).text();
}
