// Next.js also bundles its handler into middleware, where Node's modules do not exist.
export { default } from "#cache";
