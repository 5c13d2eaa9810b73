import { throwIfAborted, type WritePlan } from "@execenv/core/adapter";
import { outputOf } from "./failures.ts";
import { type FileContext, sendChange, withFileShell } from "./file-requests.ts";
import { type Content, Upload } from "./upload.ts";

/** A write up to this size is one request. A larger one has its path checked before any content is sent, and can be aborted. */
const ONE_REQUEST_BYTES = 1024 * 1024;
/** Content up to this size is followed by a newline. Reading that proves it complete, which saves a `stat` process. */
const SMALL_WRITE_BYTES = 64 * 1024;
const NEWLINE = Buffer.from("\n");

export function writeFile(
  { connection, dialect, nofollow, pathCall }: FileContext,
  path: string,
  content: Content,
  plan: WritePlan,
  abortSignal: AbortSignal | undefined,
): Promise<void> {
  const begin = (isSmall: boolean): string =>
    plan.append
      ? pathCall("begin_append", path)
      : pathCall("begin_write", path, plan.mode?.toString(8), plan.exclusive, isSmall);
  const commit = (size: number): string => (plan.append ? "discard_stage" : `commit_write ${size}`);
  const isStream = Symbol.asyncIterator in content;

  return withFileShell(connection, isStream ? "unlimited" : "limited", abortSignal, async (shell) => {
    if (!isStream && content.length <= ONE_REQUEST_BYTES) {
      const size = content.length;
      // A newline after small content proves that it is complete, unless the tool that reads it also reads the newline.
      const isSmall = size <= SMALL_WRITE_BYTES && !dialect.readsAhead && !nofollow;
      const code = `if ${begin(isSmall)}; then receive ${size}; ${commit(size)}; else skip_payload ${size}; fi`;
      outputOf(await sendChange(shell, code, isSmall ? Buffer.concat([content, NEWLINE]) : content));
      return;
    }
    outputOf(await sendChange(shell, begin(false)));
    let size: number;
    try {
      size = await new Upload(shell, dialect, abortSignal).send(content);
      throwIfAborted(abortSignal);
    } catch (thrown) {
      await sendChange(shell, "discard_stage").catch(() => {});
      throw thrown;
    }
    outputOf(await sendChange(shell, commit(size)));
  });
}
