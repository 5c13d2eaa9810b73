import { Duplex, type Readable, type Writable } from "node:stream";

/** Pushes data from `source` into `sink`, and pauses `source` while `sink` is full. `sink` must resume it. */
export function relay(source: Readable, sink: Readable): void {
  source.on("data", (data: Buffer) => {
    if (!sink.destroyed && !sink.push(data)) source.pause();
  });
  source.on("end", () => sink.push(null));
}

/** Joins two streams into a socket for ssh2. Unlike ssh2's own channels, it closes at once when it is destroyed. */
export function duplexOver(input: Readable, output: Writable, close: () => void): Duplex {
  const socket = new Duplex({
    read: () => void input.resume(),
    // Ignore write errors. A failure also ends `input`, and is reported there with a better reason than EPIPE.
    write: (data: Buffer, _encoding, done) => void output.write(data, () => done()),
    final(done) {
      output.end();
      done();
    },
    destroy(error, done) {
      close();
      done(error);
    },
  });
  for (const stream of [input, output, socket]) stream.on("error", () => {});
  relay(input, socket);
  return socket;
}
