/** Cuts a byte stream into frames whose header says how long their body is. A frame that is cut short is dropped. */
export async function* framesOf(
  source: AsyncIterable<Buffer>,
  headerBytes: number,
  bodyBytes: (header: Buffer) => number,
): AsyncGenerator<{ header: Buffer; body: Buffer }> {
  let chunks: Buffer[] = [];
  let held = 0;
  let header: Buffer | undefined;
  let wanted = headerBytes;
  for await (const chunk of source) {
    chunks.push(chunk);
    held += chunk.length;
    while (held >= wanted) {
      const bytes = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
      const part = bytes.subarray(0, wanted);
      held -= wanted;
      chunks = held > 0 ? [bytes.subarray(wanted)] : [];
      if (header) yield { header, body: part };
      header = header ? undefined : part;
      wanted = header ? bodyBytes(header) : headerBytes;
    }
  }
}
