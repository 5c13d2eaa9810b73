import type { OutgoingCall } from "../protocol/call.ts";
import type { Requests } from "../protocol/methods.ts";
import type { DeviceConnection } from "./connection.ts";

/** Sends the request and the content without a round trip between. The device commits only after the `end` frame. */
export function write(
  connection: DeviceConnection,
  request: Requests["file.write"],
  content: Uint8Array | AsyncIterable<Uint8Array>,
  abortSignal: AbortSignal | undefined,
): Promise<void> {
  if (Symbol.asyncIterator in content) {
    return connection.run("file.write", request, (call) => sendStream(content, call), abortSignal);
  }
  const sendAll = (call: OutgoingCall): Promise<void> => call.send("bytes", content).then(() => call.end());
  return connection.runQueued("file.write", request, sendAll, abortSignal);
}

/** Sends the source's chunks. Returns as soon as the device closes the call, even while the source is stalled. */
async function sendStream(content: AsyncIterable<Uint8Array>, call: OutgoingCall): Promise<void> {
  const source = content[Symbol.asyncIterator]();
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
    // Wait until the device has removed its staging file before reporting the error.
    await call.closed;
    throw thrown;
  }
}
