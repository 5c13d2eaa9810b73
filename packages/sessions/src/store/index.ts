import type { S3Settings } from "./s3/settings.ts";
import type { Store } from "./store.ts";

export type { S3Credentials, S3Settings } from "./s3/settings.ts";
export { KEY_SEGMENT, type Signal, type Store } from "./store.ts";

/** The store in this folder or bucket. Only that kind's code is loaded, and no request is made yet. */
export async function openStore(location: string | S3Settings): Promise<Store> {
  if (typeof location === "string") return new (await import("./folder-store.ts")).FolderStore(location);
  return new (await import("./s3/s3-store.ts")).S3Store(location);
}
