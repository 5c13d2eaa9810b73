import { finished } from "node:stream/promises";
import { onAbort } from "@execenv/core/adapter";
import type { Channel } from "@execenv/posix";

const MAX_OUTPUT = 2000;

/** Waits for the end of a short program. The daemon's own complaints come in its output. */
export async function runToEnd(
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
