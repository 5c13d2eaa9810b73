import { Duplex, type Readable, type Writable } from "node:stream";

/** Feeds `sink` from `source`, and pauses the source while the sink is full. The sink's `read` must resume it. */
export function relay(source: Readable, sink: Readable): void {
  source.on("data", (data: Buffer) => {
    if (!sink.destroyed && !sink.push(data)) source.pause();
  });
  source.on("end", () => sink.push(null));
}

/** A link for ssh2 over any two streams. Unlike ssh2's own channels, it closes at once when it is destroyed. */
export function linkOver(input: Readable, output: Writable, close: () => void): Duplex {
  const link = new Duplex({
    read: () => void input.resume(),
    // A link that has failed is reported by its input's end, with a better reason than EPIPE.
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
  for (const stream of [input, output, link]) stream.on("error", () => {});
  relay(input, link);
  return link;
}
