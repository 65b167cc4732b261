import Link from "next/link";

import { stories } from "../../../cms.js";

export default async function Archive() {
  return <ul>{(await stories()).map(({ slug, title }) => <li key={slug}><Link href={`/news/${slug}`}>{title}</Link></li>)}</ul>;
}
