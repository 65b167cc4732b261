import { notFound } from "next/navigation";

import { story } from "../../../cms.js";

export const generateStaticParams = () => [];

export async function generateMetadata({ params }) {
  const { slug, title } = (await story((await params).slug)) ?? notFound();
  return { title, alternates: { canonical: `/news/${slug}`, types: { "application/rss+xml": "/news/rss.xml" } } };
}

export default async function Story({ params }) {
  const { title, paragraphs } = (await story((await params).slug)) ?? notFound();
  return <article><h1>{title}</h1>{paragraphs.map((text) => <p key={text}>{text}</p>)}</article>;
}
