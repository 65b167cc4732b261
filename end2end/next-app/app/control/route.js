import { revalidatePath, revalidateTag } from "next/cache";
import { draftMode } from "next/headers";

export async function POST(request) {
  const { tag, profile = { expire: 0 }, path, type, draft } = await request.json();
  if (tag) revalidateTag(tag, profile);
  if (path) revalidatePath(path, type);
  if (draft) (await draftMode()).enable();
  return new Response();
}
