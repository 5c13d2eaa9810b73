export type { S3Credentials } from "./store/s3/settings.ts";
export type * from "./types.ts";
