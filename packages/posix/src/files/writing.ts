import { throwIfAborted, type WritePlan } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { Link } from "../link.ts";
import { outputOf } from "./failures.ts";
import { change, withShell } from "./file-requests.ts";
import type { Reach } from "./reach.ts";
import { type Content, Upload } from "./upload.ts";

/** Up to this size a write is one request. A larger one is refused before it is sent, and can be aborted midway. */
const SMALL_WRITE_BYTES = 1024 * 1024;

export function writeFile(
  link: Link,
  dialect: Dialect,
  reach: Reach,
  path: string,
  content: Content,
  plan: WritePlan,
  abortSignal: AbortSignal | undefined,
): Promise<void> {
  const begin = plan.append
    ? reach.call("begin_append", path)
    : reach.call("begin_write", path, plan.mode?.toString(8), plan.exclusive);
  const commit = (size: number): string => (plan.append ? "discard_stage" : `commit_write ${size}`);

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
      size = await new Upload(shell, dialect, abortSignal).send(content);
      throwIfAborted(abortSignal);
    } catch (thrown) {
      await change(shell, "discard_stage").catch(() => {});
      throw thrown;
    }
    outputOf(await change(shell, commit(size)));
  });
}
