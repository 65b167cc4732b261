import Link from "next/link";

export default function Home() {
  return <Link href="/blog/linked">A post</Link>;
}
