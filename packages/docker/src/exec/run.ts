import { finished } from "node:stream/promises";
import { onAbort } from "@execenv/core/adapter";
import type { Channel } from "@execenv/posix";

const MAX_OUTPUT = 2000;

/** Waits for a short program to exit. If it could not start, `output` holds the daemon's error message. */
export async function runToCompletion(
  channel: Channel,
  abortSignal: AbortSignal,
): Promise<{ exitCode: number | undefined; output: string }> {
  let output = "";
  const streams = [channel.stdout, channel.stderr];
  const cancel = onAbort(abortSignal, () => void channel.close());
  for (const stream of streams)
    stream.on("data", (chunk: Buffer) => (output = (output + chunk.toString()).slice(-MAX_OUTPUT)));
  await Promise.all(streams.map((stream) => finished(stream))).finally(cancel);
  return { exitCode: await channel.exited.catch(() => undefined), output: output.trim() };
}
