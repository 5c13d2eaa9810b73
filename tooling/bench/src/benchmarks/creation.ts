import { type ExecutionEnv, unwrap } from "@execenv/core";
import type { Benchmark } from "../benchmark.ts";
import { compare, LONG_CALLS, type Trial, trial } from "../compare.ts";
import { type CommandResult, type Exec, runText } from "../lanes/client.ts";
import { checkEcho, ECHO } from "./echo.ts";

/** A kind of sandbox, made by us and by its SDK from the same image. */
export interface SandboxKind {
  /** The lane's name, which starts the row's name. */
  lane: string;
  peer: string;
  createEnv(): ExecutionEnv;
  /** Creates a sandbox with the SDK alone, and resolves when it can run a command. */
  createBare(): Promise<{ exec: Exec; remove(): Promise<unknown> }>;
}

export function creationOf(kind: SandboxKind): Benchmark {
  const untilFirstCommand = (
    start: () => Promise<{ run: Promise<CommandResult>; remove(): Promise<unknown> }>,
  ): Trial =>
    trial(
      async () => {
        const sandbox = await start();
        await Promise.allSettled([sandbox.run]);
        return sandbox;
      },
      async (sandbox) => {
        await sandbox.remove();
        checkEcho(await sandbox.run);
      },
    );
  const ours = untilFirstCommand(async () => {
    const env = kind.createEnv();
    return { run: env.exec(ECHO).then(unwrap), remove: () => env.destroy() };
  });
  const bare = untilFirstCommand(async () => {
    const sandbox = await kind.createBare();
    return { run: runText(sandbox.exec, ECHO), remove: () => sandbox.remove() };
  });
  return {
    name: `${kind.lane}: create to first command`,
    peer: kind.peer,
    figure: "time",
    target: { atMost: 1.3, unit: "×" },
    measure: () => compare(ours, bare, LONG_CALLS),
  };
}
