import { notFound } from "next/navigation";
import { ImageResponse } from "next/og";

import { story } from "../../../cms.js";

export const size = { width: 300, height: 160 };
export const revalidate = 300;
export const generateStaticParams = () => [];

export default async function Image({ params }) {
  const { title } = (await story((await params).slug)) ?? notFound();
  return new ImageResponse(<div>{title}</div>, size);
}
