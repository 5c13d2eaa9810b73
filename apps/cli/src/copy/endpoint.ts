import type { ExecutionEnv } from "@execenv/core";

/** The source or the destination of a copy. */
export interface CopyEndpoint {
  env: ExecutionEnv;
  path: string;
}
