import { Duplex } from "node:stream";
import { callbackify } from "node:util";
import { onAbort } from "@execenv/core/adapter";
import { awaitOpened, readBytes } from "../protocol/values.ts";
import type { DeviceConnection } from "./connection.ts";

/** Opens a TCP connection to a loopback port on the device, tunnelled through one call. */
export async function dialPort(connection: DeviceConnection, port: number, abortSignal: AbortSignal): Promise<Duplex> {
  const call = await connection.open("port.dial", { port }, abortSignal);
  onAbort(abortSignal, () => call.abandon());
  await awaitOpened(call);
  const stream: Duplex = new Duplex({
    read() {
      readBytes(call).then(
        (bytes) => stream.push(bytes ?? null),
        (error: Error) => stream.destroy(error),
      );
    },
    write: (chunk: Buffer, _encoding, done) => callbackify(() => call.send("bytes", chunk))(done),
    final: callbackify(async () => {
      call.end();
      // Wait for the call to close: `destroy` cancels it, and a cancel frame would overtake unsent data.
      await call.closed;
    }),
    destroy(error, done) {
      call.abandon();
      done(error);
    },
  });
  // Report a failed call even after the readable side has ended, when no `read` would notice it.
  void call.closed.then(
    (error) =>
      error && (stream.readableEnded ? stream.destroy(error) : stream.once("end", () => stream.destroy(error))),
  );
  return stream;
}
