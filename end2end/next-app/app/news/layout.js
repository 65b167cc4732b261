import Link from "next/link";

export const revalidate = 300;
export const generateMetadata = () => ({
  metadataBase: process.env.PUBLIC_URL && process.env.PUBLIC_URL + process.env.BASE_PATH,
  title: { default: "Test Gazette", template: "%s | Test Gazette" },
});

export default function News({ children }) {
  return <><nav><Link href="/news">News</Link> <Link href="/news/archive">Archive</Link></nav><main>{children}</main></>;
}
