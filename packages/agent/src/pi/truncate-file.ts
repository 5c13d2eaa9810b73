import { type ExecutionEnv, unwrap } from "@execenv/core";
import { rules } from "@execenv/core/adapter";
import { checkArgument } from "@execenv/core/internal";
import { CHUNK_BYTES, chunksOf } from "./chunks.ts";

/** Truncates a file, or extends it with zeros. It uses file calls, because a command would bypass a guard. */
export async function truncateFile(
  env: ExecutionEnv,
  path: string,
  size: number,
  abortSignal: AbortSignal | undefined,
): Promise<void> {
  checkArgument("size", size, rules.integer(0));
  await using file = unwrap(await env.openBound(path, abortSignal));
  async function* content(): AsyncGenerator<Uint8Array> {
    let missing = size;
    for await (const chunk of chunksOf(file, size, abortSignal)) {
      missing -= chunk.length;
      yield chunk;
    }
    for (; missing > 0; missing -= CHUNK_BYTES) yield new Uint8Array(Math.min(missing, CHUNK_BYTES));
  }
  unwrap(await env.writeStream(path, content(), { abortSignal }));
}
