// A sandbox's metadata cannot change, so it cannot name a new owner. An env that resumes a sandbox starts an idle
// process there, its claim, whose tag says who it is. envd lists the process until a later owner kills it.
import { randomBytes } from "node:crypto";
import { processMark } from "@execenv/core/internal";
import type { Envd } from "../envd/envd.ts";

const TAG_PREFIX = "execenv-claim";
const IDLE_PROGRAM = ["sleep", "2147483647"];
const REQUEST_LIMIT_MS = 30_000;
/** `destroy` has yet to kill the sandbox after this look. */
const CHECK_LIMIT_MS = 1500;

export interface Claim {
  pid: number;
  tag: string;
  /** The sandbox's `startedAt` in milliseconds, which each resume changes. A claim from before a pause does not count. */
  run: number;
  /** Names the owner's process, where its machine allows that. */
  owner: string | undefined;
}

/** The claims among a sandbox's processes. */
export function claimsIn(processes: readonly { pid: number; tag?: string }[]): Claim[] {
  return processes.flatMap(({ pid, tag = "" }) => {
    const [prefix, run, , owner] = tag.split(":");
    return prefix === TAG_PREFIX ? [{ pid, tag, run: Number(run), owner: owner || undefined }] : [];
  });
}

/** Gives the claim's tag, or `undefined` if another env has won. Of envs that claim at once, the first to start wins. */
export async function claim(envd: Envd, run: number, ofFormerOwners: readonly Claim[]): Promise<string | undefined> {
  const limit = AbortSignal.timeout(REQUEST_LIMIT_MS);
  const tag = [TAG_PREFIX, run, randomBytes(8).toString("hex"), processMark()].join(":");
  const pid = await startIdleProcess(envd, tag, limit);
  const processes = await envd.list(limit).catch(async (error: unknown) => {
    await withdraw(envd, tag).catch(() => {});
    throw error;
  });
  const others = claimsIn(processes).filter((other) => other.tag !== tag);
  const isVoid = (other: Claim): boolean => other.run !== run || ofFormerOwners.some(({ tag }) => tag === other.tag);
  const hasWon = others.every((other) => isVoid(other) || other.pid > pid);
  const toEnd = hasWon ? others.filter(isVoid).map((other) => other.pid) : [pid];
  // One may have ended meanwhile.
  await Promise.allSettled(toEnd.map((each) => envd.sendSignal(each, "KILL", limit)));
  return hasWon ? tag : undefined;
}

/** Gives a claim up, so that the next resume does not take this process for a live owner. */
export async function withdraw(envd: Envd, tag: string | undefined): Promise<void> {
  const limit = AbortSignal.timeout(CHECK_LIMIT_MS);
  const own = claimsIn(await envd.list(limit)).find((each) => each.tag === tag);
  if (own) await envd.sendSignal(own.pid, "KILL", limit);
}

/** Whether another env has resumed the sandbox, and false if envd does not say. The creator has no claim, and no `tag`. */
export async function isTakenOver(envd: Envd, tag: string | undefined): Promise<boolean> {
  const claims = claimsIn(await envd.list(AbortSignal.timeout(CHECK_LIMIT_MS)).catch(() => []));
  return claims.length > 0 && !claims.some((each) => each.tag === tag);
}

/** As root, so that a command's `kill -1` spares it. It runs on when its stream is left. */
async function startIdleProcess(envd: Envd, tag: string, limit: AbortSignal): Promise<number> {
  const launch = { argv: IDLE_PROGRAM, tag, cwd: "/", user: "root", keepAliveSeconds: REQUEST_LIMIT_MS / 1000 };
  for await (const { start } of envd.start(launch, limit)) if (start) return start.pid;
  throw new Error("the stream ended before the process had started");
}
