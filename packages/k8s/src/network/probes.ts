import type { Readable } from "node:stream";
import { onAbort, settledWithin, throwIfAborted } from "@execenv/core/adapter";
import { permanentFailure, temporaryFailure } from "@execenv/core/internal";
import type { Transport } from "@execenv/posix";
import { sentence } from "../errors.ts";
import { CANARY_PORT } from "./policies.ts";
import { DIAL_SCRIPT, LISTEN_SCRIPT } from "./scripts.generated.ts";

/** In order of how much of an answer each is. */
const OUTCOMES = ["connected", "refused", "unreachable"] as const;
const SCRIPT_LIMIT_MS = 30_000;
const MAX_OUTPUT_LENGTH = 2000;

export type DialOutcome = (typeof OUTCOMES)[number];

export interface Dial {
  address: string;
  /** How long each connection may take. */
  seconds: number;
  /** How many are tried. */
  count: number;
}

/** Starts the canary's server, and gives the outcome of a dial that reaches it. */
export async function listen(canary: Transport, address: string, abortSignal: AbortSignal): Promise<DialOutcome> {
  const { lines, said } = await runScript(canary, LISTEN_SCRIPT, [address, CANARY_PORT], abortSignal);
  const outcome = OUTCOMES.find((name) => lines.includes(name));
  if (outcome) return outcome;
  if (!lines.includes("no tool"))
    throw temporaryFailure("network_unverified", `The canary's server did not start: ${said}`);
  throw permanentFailure(
    "network_unverified",
    "The image has none of perl, python3, bash, and the nc of BusyBox, OpenBSD or Nmap.",
  );
}

/** The best outcome of the connections. It rejects unless the tool has reported on each, so a crash is no "unreachable". */
export async function dial(from: Transport, plan: Dial, abortSignal: AbortSignal): Promise<DialOutcome> {
  const { address, seconds, count } = plan;
  const { lines, said } = await runScript(from, DIAL_SCRIPT, [address, CANARY_PORT, seconds, count], abortSignal);
  const reported = OUTCOMES.flatMap((name) => lines.filter((line): line is DialOutcome => line === name));
  if (reported[0] && reported.length === count) return reported[0];
  throw temporaryFailure("network_unverified", `The tool that dials the canary failed: ${said}`);
}

async function runScript(
  transport: Transport,
  script: string,
  args: readonly (string | number)[],
  abortSignal: AbortSignal,
): Promise<{ lines: string[]; said: string }> {
  const channel = await transport.open(["sh", "-c", script, "execenv", ...args.map(String)], { abortSignal });
  const cancel = onAbort(abortSignal, () => void channel.close());
  try {
    const ending = Promise.all([textOf(channel.stdout), textOf(channel.stderr), channel.exited]);
    const inTime = await settledWithin(ending, SCRIPT_LIMIT_MS);
    throwIfAborted(abortSignal);
    if (!inTime) throw temporaryFailure("network_unverified", `A probe did not end within ${SCRIPT_LIMIT_MS} ms.`);
    const [stdout, stderr] = await ending;
    return { lines: stdout.split("\n"), said: sentence(stderr) };
  } finally {
    cancel();
    await channel.close();
  }
}

async function textOf(stream: Readable): Promise<string> {
  let text = "";
  for await (const chunk of stream.setEncoding("utf8")) text = (text + chunk).slice(0, MAX_OUTPUT_LENGTH);
  return text;
}
