import { throwIfAborted, type WritePlan } from "@execenv/core/adapter";
import type { Link } from "../link.ts";
import { Batcher } from "../protocol/batcher.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";
import { call } from "../protocol/quote.ts";
import { outputOf } from "./failures.ts";
import { change, withShell } from "./file-requests.ts";

/** Up to this size a write is one request. A larger one is refused before it is sent, and can be aborted midway. */
const SMALL_WRITE_BYTES = 1024 * 1024;
const SLICE_BYTES = 16 * 1024 * 1024;

type Content = Uint8Array | AsyncIterable<Uint8Array>;
type Signal = AbortSignal | undefined;

export function writeFile(
  link: Link,
  path: string,
  content: Content,
  plan: WritePlan,
  abortSignal: Signal,
): Promise<void> {
  const begin = plan.append
    ? call("begin_append", path)
    : call("begin_write", path, plan.mode?.toString(8), plan.exclusive);
  const commit = (size: number): string => (plan.append ? "true" : `commit_write ${size}`);

  return withShell(link, Symbol.asyncIterator in content ? "own" : "queued", abortSignal, async (shell) => {
    if (!(Symbol.asyncIterator in content) && content.length <= SMALL_WRITE_BYTES) {
      const size = content.length;
      outputOf(
        await change(
          shell,
          `if ${begin}; then receive ${size}; ${commit(size)}; else refuse_payload ${size}; fi`,
          content,
        ),
      );
      return;
    }
    outputOf(await change(shell, begin));
    let size: number;
    try {
      size = await sendContent(shell, content, abortSignal);
      throwIfAborted(abortSignal);
    } catch (thrown) {
      await change(shell, "discard_stage").catch(() => {});
      throw thrown;
    }
    outputOf(await change(shell, commit(size)));
  });
}

/** Gives the number of bytes. No payload is under way when it returns or throws. */
async function sendContent(shell: EngineShell, content: Content, abortSignal: Signal): Promise<number> {
  let size = 0;
  const send = async (payload: Uint8Array): Promise<void> => {
    throwIfAborted(abortSignal);
    outputOf(await change(shell, `receive ${payload.length}`, payload));
    size += payload.length;
  };
  if (!(Symbol.asyncIterator in content)) {
    while (size < content.length) await send(content.subarray(size, size + SLICE_BYTES));
    return size;
  }

  const batcher = new Batcher(send);
  const chunks = content[Symbol.asyncIterator]();
  try {
    for (
      let next = await batcher.whileSound(chunks.next());
      !next.done;
      next = await batcher.whileSound(chunks.next())
    ) {
      await batcher.add(next.value);
    }
  } finally {
    await batcher.flush();
  }
  return size;
}
