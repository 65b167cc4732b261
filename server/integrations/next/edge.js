// On the edge runtime nothing is kept, and a bust could not be kept safe until it is recorded.
export default class NoCache {
  async get() {
    return null;
  }

  async set() {}

  async revalidateTag() {
    throw new Error("Purgeboard: this bust is not recorded. Call revalidateTag and revalidatePath on the Node.js runtime.");
  }

  resetRequestCache() {}
}
