import type { Readable } from "node:stream";
import { onAbort, settledWithin, throwIfAborted } from "@execenv/core/adapter";
import { permanentFailure, temporaryFailure } from "@execenv/core/internal";
import type { Transport } from "@execenv/posix";
import { reasonSentence } from "../errors.ts";
import { CANARY_PORT } from "./policies.ts";
import { DIAL_SCRIPT, LISTEN_SCRIPT } from "./scripts.generated.ts";

/** The possible results of a connection attempt, from most to least successful. */
const OUTCOMES = ["connected", "refused", "unreachable"] as const;
const SCRIPT_TIMEOUT_MS = 30_000;
const MAX_OUTPUT_LENGTH = 2000;

type DialOutcome = (typeof OUTCOMES)[number];

interface Dial {
  address: string;
  /** The timeout of each connection. */
  seconds: number;
  /** The number of connections to try. */
  count: number;
}

/** Starts the canary's server, and returns the outcome that `dial` will report if it reaches the canary. */
export async function listen(canary: Transport, address: string, abortSignal: AbortSignal): Promise<DialOutcome> {
  const { lines, errorOutput } = await runScript(canary, LISTEN_SCRIPT, [address, CANARY_PORT], abortSignal);
  const outcome = OUTCOMES.find((name) => lines.includes(name));
  if (outcome) return outcome;
  if (!lines.includes("no tool"))
    throw temporaryFailure("network_unverified", `The canary's server did not start: ${errorOutput}`);
  const message = "The image needs perl, python3, bash, or the nc of BusyBox, OpenBSD or Nmap.";
  throw permanentFailure("network_unverified", message);
}

/** Returns the best outcome. Rejects unless every connection reports one, so a crash never reads as "unreachable". */
export async function dial(from: Transport, plan: Dial, abortSignal: AbortSignal): Promise<DialOutcome> {
  const { address, seconds, count } = plan;
  const args = [address, CANARY_PORT, seconds, count];
  const { lines, errorOutput } = await runScript(from, DIAL_SCRIPT, args, abortSignal);
  const reported = OUTCOMES.flatMap((name) => lines.filter((line): line is DialOutcome => line === name));
  if (reported[0] && reported.length === count) return reported[0];
  throw temporaryFailure("network_unverified", `The tool that dials the canary failed: ${errorOutput}`);
}

async function runScript(
  transport: Transport,
  script: string,
  args: readonly (string | number)[],
  abortSignal: AbortSignal,
): Promise<{ lines: string[]; errorOutput: string }> {
  const channel = await transport.open(["sh", "-c", script, "execenv", ...args.map(String)], { abortSignal });
  const cancel = onAbort(abortSignal, () => void channel.close());
  try {
    const completion = Promise.all([textOf(channel.stdout), textOf(channel.stderr), channel.exited]);
    const inTime = await settledWithin(completion, SCRIPT_TIMEOUT_MS);
    throwIfAborted(abortSignal);
    if (!inTime) throw temporaryFailure("network_unverified", `A probe did not end within ${SCRIPT_TIMEOUT_MS} ms.`);
    const [stdout, stderr] = await completion;
    return { lines: stdout.split("\n"), errorOutput: reasonSentence(stderr) };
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
