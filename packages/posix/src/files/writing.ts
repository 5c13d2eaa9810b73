import { throwIfAborted, type WritePlan } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { Link } from "../link.ts";
import { outputOf } from "./failures.ts";
import { change, withShell } from "./file-requests.ts";
import type { Reach } from "./reach.ts";
import { type Content, Upload } from "./upload.ts";

/** Up to this size a write is one request. A larger one is refused before it is sent, and can be aborted midway. */
const SMALL_WRITE_BYTES = 1024 * 1024;
/** This much arrives with its request, so a look at the file before the content is as good as one after it. */
const AT_ONCE_BYTES = 64 * 1024;
const EMPTY_LINE = Buffer.from("\n");

export function writeFile(
  link: Link,
  dialect: Dialect,
  reach: Reach,
  path: string,
  content: Content,
  plan: WritePlan,
  abortSignal: AbortSignal | undefined,
): Promise<void> {
  const begin = (atOnce: boolean): string =>
    plan.append
      ? reach.call("begin_append", path)
      : reach.call("begin_write", path, plan.mode?.toString(8), plan.exclusive, atOnce);
  const commit = (size: number): string => (plan.append ? "discard_stage" : `commit_write ${size}`);

  return withShell(link, Symbol.asyncIterator in content ? "own" : "queued", abortSignal, async (shell) => {
    if (!(Symbol.asyncIterator in content) && content.length <= SMALL_WRITE_BYTES) {
      const size = content.length;
      // A tool that reads ahead would take the empty line too. A shell that has no use for it passes it over.
      const atOnce = size <= AT_ONCE_BYTES && !dialect.readsAhead && !reach.isPinned;
      const code = `if ${begin(atOnce)}; then receive ${size}; ${commit(size)}; else refuse_payload ${size}; fi`;
      outputOf(await change(shell, code, atOnce ? Buffer.concat([content, EMPTY_LINE]) : content));
      return;
    }
    outputOf(await change(shell, begin(false)));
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
