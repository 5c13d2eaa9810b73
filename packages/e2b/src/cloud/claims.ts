// A sandbox's metadata is immutable, so it cannot record a change of owner. A claim records it instead. A claim is an
// idle process that an env starts when it resumes the sandbox, and whose envd tag identifies that env. It runs until a
// later owner kills it.
import { randomBytes } from "node:crypto";
import { processMark } from "@execenv/core/internal";
import type { Envd } from "../envd/envd.ts";

/** The prefix of the envd tag of every process that the sandbox's creating env starts. */
export const CREATOR_TAG: string = "execenv-creator-";
const TAG_PREFIX = "execenv-claim";
const IDLE_PROGRAM = ["sleep", "2147483647"];
const REQUEST_TIMEOUT_MS = 30_000;
/** Short, because `destroy` must still have time to kill the sandbox after this check. */
const CHECK_TIMEOUT_MS = 1500;

export interface Claim {
  pid: number;
  tag: string;
  /** The sandbox's `startedAt`, in ms, when the claim was made. Each resume changes it, making older claims stale. */
  startedAt: number;
  /** Identifies the owner's client process, if its operating system allows that. */
  owner: string | undefined;
}

/** Picks the claims out of a sandbox's process list. */
export function parseClaims(processes: readonly { pid: number; tag?: string }[]): Claim[] {
  return processes.flatMap(({ pid, tag = "" }) => {
    const [prefix, startedAt, , owner] = tag.split(":");
    return prefix === TAG_PREFIX ? [{ pid, tag, startedAt: Number(startedAt), owner: owner || undefined }] : [];
  });
}

/** Starts a claim and returns its tag, or `undefined` if another env was first. The lowest pid wins a race. */
export async function acquireClaim(
  envd: Envd,
  startedAt: number,
  formerClaims: readonly Claim[],
): Promise<string | undefined> {
  const timeout = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  const tag = [TAG_PREFIX, startedAt, randomBytes(8).toString("hex"), processMark()].join(":");
  const pid = await startIdleProcess(envd, tag, timeout);
  const processes = await envd.list(timeout).catch(async (error: unknown) => {
    await releaseClaim(envd, tag).catch(() => {});
    throw error;
  });
  const others = parseClaims(processes).filter((other) => other.tag !== tag);
  const isStale = (other: Claim): boolean =>
    other.startedAt !== startedAt || formerClaims.some(({ tag }) => tag === other.tag);
  const hasWon = others.every((other) => isStale(other) || other.pid > pid);
  const pidsToKill = hasWon ? others.filter(isStale).map((other) => other.pid) : [pid];
  // Ignore failures, since a process may have exited in the meantime.
  await Promise.allSettled(pidsToKill.map((each) => envd.sendSignal(each, "KILL", timeout)));
  return hasWon ? tag : undefined;
}

/** Kills this env's claim, so that the next resume does not conclude that the sandbox has a live owner. */
export async function releaseClaim(envd: Envd, tag: string | undefined): Promise<void> {
  const timeout = AbortSignal.timeout(CHECK_TIMEOUT_MS);
  const own = parseClaims(await envd.list(timeout)).find((each) => each.tag === tag);
  if (own) await envd.sendSignal(own.pid, "KILL", timeout);
}

/** Whether another env has resumed the sandbox. False if envd does not answer. The creator has no claim `tag`. */
export async function isTakenOver(envd: Envd, tag: string | undefined): Promise<boolean> {
  const claims = parseClaims(await envd.list(AbortSignal.timeout(CHECK_TIMEOUT_MS)).catch(() => []));
  return claims.length > 0 && !claims.some((each) => each.tag === tag);
}

/** Runs as root, so that a command's `kill -1` cannot kill it. It keeps running after its stream is closed. */
async function startIdleProcess(envd: Envd, tag: string, timeout: AbortSignal): Promise<number> {
  const startRequest = { argv: IDLE_PROGRAM, tag, cwd: "/", user: "root", keepAliveSeconds: REQUEST_TIMEOUT_MS / 1000 };
  for await (const { start } of envd.start(startRequest, timeout)) if (start) return start.pid;
  throw new Error("the stream ended before the process had started");
}
