import { stories } from "../../../cms.js";

export const revalidate = 300;

export async function GET() {
  const news = `${process.env.PUBLIC_URL}${process.env.BASE_PATH}/news`;
  const items = (await stories()).map(({ slug, title, paragraphs }) =>
    `<item><title><![CDATA[${title}]]></title><link>${news}/${slug}</link><description>${paragraphs[0]}</description></item>`);
  const feed = `<?xml version="1.0"?><rss version="2.0"><channel><title>Test Gazette</title><link>${news}</link>${items.join("")}</channel></rss>`;
  return new Response(feed, { headers: { "content-type": "application/rss+xml" } });
}
