import { read } from "../../cms.js";

export const revalidate = 300;

export async function GET() {
  return new Response(`<h1>${await read("/feed", ["feed", "two words é"])}</h1>`);
}
