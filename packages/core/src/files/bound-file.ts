import { throwIfAborted } from "../abort.ts";
import type { OpenFile } from "../contract/backend.ts";
import type { BoundFileObject } from "../contract/file-system.ts";
import { invalid } from "../options/check.ts";
import { type FileAccess, runFileCall } from "./file-call.ts";
import { MAX_READ_BYTES, rangeOf, rangeRules } from "./reading.ts";
import { plainBytes } from "./streams.ts";

/** A backend's open file as users get it. Reads take turns, and `close` waits for them. */
export function bindFile(access: FileAccess, file: OpenFile): BoundFileObject {
  const { info } = file;
  let lastRead: Promise<unknown> = Promise.resolve();
  let closing: Promise<void> | undefined;
  let cancel = (): void => {};
  const close = (): Promise<void> => {
    cancel();
    closing ??= lastRead.then(() => file.close()).catch(() => {});
    return closing;
  };
  cancel = access.life.endAtDestroy(() => void close());

  return {
    canonicalPath: info.path,
    info,
    close,
    [Symbol.asyncDispose]: close,
    read(options) {
      const wasClosed = closing !== undefined;
      const turn = lastRead;
      let reading: Promise<unknown> = turn;
      const result = runFileCall(
        access,
        { action: "read", path: info.path, options: [options, rangeRules] },
        ({ abortSignal }) => {
          const bytes = turn.then(() => {
            if (wasClosed) throw invalid("The file has been closed. Open it again with openBound.");
            throwIfAborted(abortSignal);
            return file.read(rangeOf(options), MAX_READ_BYTES, abortSignal);
          });
          reading = bytes.catch(() => {});
          return bytes.then(plainBytes);
        },
      );
      lastRead = result.then(() => reading);
      return result;
    },
  };
}
