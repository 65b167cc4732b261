import { read } from "../../cms.js";

export const getStaticPaths = () => ({ paths: [], fallback: "blocking" });
export const getStaticProps = async ({ params }) => ({ props: { text: await read(`/${params.slug}`) }, revalidate: 300 });

export default function Post({ text }) {
  return <h1>{text}</h1>;
}
