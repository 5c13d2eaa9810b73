import { Duplex } from "node:stream";
import { callbackify } from "node:util";
import { onAbort } from "@execenv/core/adapter";
import { anything } from "../protocol/methods.ts";
import { readBytes, readValue } from "../protocol/values.ts";
import type { Connection } from "./connection.ts";

/** A connection to the device's loopback, as one call. */
export async function dialPort(connection: Connection, port: number, abortSignal: AbortSignal): Promise<Duplex> {
  const call = await connection.open("port.dial", { port }, abortSignal);
  onAbort(abortSignal, () => call.abandon());
  await readValue(call, anything).catch((thrown: unknown) => {
    call.abandon();
    throw thrown;
  });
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
      // A cancel would overtake what is still on its way.
      await call.closed;
    }),
    destroy(error, done) {
      call.abandon();
      done(error);
    },
  });
  // After the server's end, no read would tell of a failure.
  void call.closed.then(
    (error) =>
      error && (stream.readableEnded ? stream.destroy(error) : stream.once("end", () => stream.destroy(error))),
  );
  return stream;
}
