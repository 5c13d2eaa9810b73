import { throwIfAborted } from "../abort.ts";
import type { OpenFile } from "../contract/file-backend.ts";
import type { BoundFileObject } from "../contract/file-system.ts";
import { invalid } from "../options/check.ts";
import { Slots } from "../slots.ts";
import { type FileAccess, runFileCall } from "./file-call.ts";
import { MAX_READ_BYTES, rangeOf, rangeRules } from "./reading.ts";
import { plainBytes } from "./streams.ts";

/** Wraps a backend's open file for `openBound`. Reads run one at a time, and `close` waits for them. */
export function bindFile(access: FileAccess, file: OpenFile): BoundFileObject {
  const { info } = file;
  const lock = new Slots(1);
  let closing: Promise<void> | undefined;
  let cancel = (): void => {};
  const close = (): Promise<void> => {
    cancel();
    closing ??= lock.run(() => file.close()).catch(() => {});
    return closing;
  };
  cancel = access.lifeCycle.onDestroy(() => void close());

  return {
    canonicalPath: info.path,
    info,
    close,
    [Symbol.asyncDispose]: close,
    read(options) {
      const wasClosed = closing !== undefined;
      const locked = lock.take(undefined);
      let reading: Promise<unknown> = locked;
      const result = runFileCall(
        access,
        { action: "read", path: info.path, options: [options, rangeRules] },
        ({ abortSignal }) => {
          const bytes = locked.then(() => {
            if (wasClosed) throw invalid("The file has been closed. Open it again with openBound.");
            throwIfAborted(abortSignal);
            return file.read(rangeOf(options), MAX_READ_BYTES, abortSignal);
          });
          reading = bytes.catch(() => {});
          return bytes.then(plainBytes);
        },
      );
      // An aborted call returns early, but the lock is held until the backend's read has ended.
      void result.then(() => reading).then(() => lock.release());
      return result;
    },
  };
}
