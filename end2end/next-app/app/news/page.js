import Link from "next/link";

import { stories } from "../../cms.js";

export default async function Latest() {
  return (await stories()).map(({ slug, title, paragraphs }) => (
    <article key={slug}><h2><Link href={`/news/${slug}`}>{title}</Link></h2><p>{paragraphs[0]}</p></article>
  ));
}
