import { env } from "$env/dynamic/private";

export async function load({ params, isDataRequest, setHeaders }) {
  // SvelteKit marks a `__data.json` as `private, no-store` unless it is told otherwise.
  setHeaders({ "cache-control": "max-age=0, s-maxage=300" });
  // Only the page is tagged, so the gateway must know that its data belongs to it.
  if (!isDataRequest) setHeaders({ "cache-tag": `article:${params.slug}` });
  const version = await (await fetch(`${env.CMS}/${params.slug}`)).text();
  return { text: `The ${params.slug} article, ${version}` };
}
