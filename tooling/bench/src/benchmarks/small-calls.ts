import { deepEqual, equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { type Trial, trial } from "../compare.ts";
import { echoTrial } from "./echo.ts";

export const CONTENT: Buffer = randomBytes(4096);

export const infoTrial = (env: ExecutionEnv): Trial =>
  trial(
    () => env.fileInfo("file"),
    (result) => equal(unwrap(result).size, CONTENT.length),
  );

/** `outside` gives this machine's path of one of the env's. */
export type Prepare = (env: ExecutionEnv, outside: (path: string) => string) => Trial;

export const reading =
  (path: string): Prepare =>
  (env) =>
    trial(
      () => env.readBinaryFile(path),
      (result) => deepEqual(Buffer.from(unwrap(result)), CONTENT),
    );

/** Each works on "file" in the env's folder, which holds `CONTENT`. */
export const SMALL_CALLS: Record<string, Prepare> = {
  exec: (env) => echoTrial(env),
  "4 KiB read": reading("file"),
  "4 KiB write": (env, outside) =>
    trial(
      async () => {
        const content = randomBytes(CONTENT.length);
        unwrap(await env.writeFile("file", content));
        return content;
      },
      (content) => deepEqual(readFileSync(outside(`${env.cwd}/file`)), content),
    ),
  fileInfo: infoTrial,
};
