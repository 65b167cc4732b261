// The story under another address. Only its canonical says so: the story does not link here.
export { default, generateMetadata, generateStaticParams } from "../page.js";
