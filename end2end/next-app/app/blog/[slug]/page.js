import { draftMode } from "next/headers";

import { read } from "../../../cms.js";

export const revalidate = 300;
export const generateStaticParams = () => [];

export default async function Post({ params }) {
  const { slug } = await params;
  const text = await read(`/${slug}`, ["posts", `post:${slug}`]);
  return <h1>{(await draftMode()).isEnabled ? "draft" : text}</h1>;
}
