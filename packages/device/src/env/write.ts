import type { OutgoingCall } from "../protocol/call.ts";
import type { Requests } from "../protocol/methods.ts";
import type { Connection } from "./connection.ts";

/** The content follows the request at once. The device commits it only after its `end`. */
export function write(
  connection: Connection,
  request: Requests["file.write"],
  content: Uint8Array | AsyncIterable<Uint8Array>,
  abortSignal: AbortSignal | undefined,
): Promise<void> {
  if (Symbol.asyncIterator in content) {
    return connection.exchange(
      "file.write",
      request,
      (call) => pour(content[Symbol.asyncIterator](), call),
      abortSignal,
    );
  }
  return connection.queued(
    "file.write",
    request,
    (call) => call.send("bytes", content).then(() => call.end()),
    abortSignal,
  );
}

/** A failure on the device does not wait for the source's next chunk. */
async function pour(source: AsyncIterator<Uint8Array>, call: OutgoingCall): Promise<void> {
  const copy = async (): Promise<void> => {
    for (let next = await source.next(); !next.done && !call.isStopped; next = await source.next()) {
      await call.send("bytes", next.value);
    }
    call.end();
  };
  try {
    await Promise.race([copy(), call.closed]);
  } catch (thrown) {
    call.abandon();
    // So that what was staged is gone when the caller hears of this.
    await call.closed;
    throw thrown;
  }
}
