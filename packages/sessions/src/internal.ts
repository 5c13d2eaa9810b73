// For `@execenv/lanes`. This entry promises nothing: any release may change or remove its exports.
// Nearly all code is imported on first use, so that a program without sessions does not load it.
import type { S3Settings } from "./store/s3/settings.ts";
import type { Store } from "./store/store.ts";

export type { OpenSession, Placement } from "./open-session.ts";
export type { S3Settings } from "./store/s3/settings.ts";
export { KEY_SEGMENT, type Store } from "./store/store.ts";

export const loadOpenSession = (): Promise<typeof import("./open-session.ts")> => import("./open-session.ts");
export const loadSessionAdmin = (): Promise<typeof import("./admin.ts")> => import("./admin.ts");

/** Creates the store for a folder or a bucket. It sends no request. */
export async function openStore(location: string | S3Settings): Promise<Store> {
  if (typeof location === "string") return new (await import("./store/folder-store.ts")).FolderStore(location);
  return new (await import("./store/s3/s3-store.ts")).S3Store(location);
}
