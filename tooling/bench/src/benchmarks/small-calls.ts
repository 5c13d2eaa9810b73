import { deepEqual, equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { type Trial, trial } from "../compare.ts";

export const CONTENT: Buffer = randomBytes(4096);

export const infoTrial = (env: ExecutionEnv): Trial =>
  trial(
    () => env.fileInfo("file"),
    (result) => equal(unwrap(result).size, CONTENT.length),
  );

/** Prepares a trial. `outside` converts a path in the env to the path at which this machine sees the same file. */
export type Prepare = (env: ExecutionEnv, outside: (path: string) => string) => Trial;

export const reading =
  (path: string): Prepare =>
  (env) =>
    trial(
      () => env.readBinaryFile(path),
      (result) => deepEqual(Buffer.from(unwrap(result)), CONTENT),
    );
