import type { Signal } from "../store.ts";
import type { S3Client } from "./client.ts";
import { badAnswer } from "./errors.ts";
import { element, valueOf } from "./xml.ts";

const PART_BYTES = 8 * 1024 * 1024;
/** An upload has at most 10,000 parts, so later ones are larger. */
const PARTS_OF_ONE_SIZE = 1000;
const PARTS_AT_ONCE = 2;
const CANCEL_LIMIT_MS = 5000;

/** Uploads a stream of unknown length: in one request if it is small, and else in parts. */
export async function upload(
  client: S3Client,
  key: string,
  chunks: AsyncIterable<Uint8Array>,
  abortSignal: Signal,
): Promise<void> {
  const spare: Buffer[] = [];
  const sent: Promise<string>[] = [];
  let uploadId: string | undefined;

  async function send(body: Buffer, id: string, partNumber: string): Promise<string> {
    const reply = await client.call({ method: "PUT", key, query: { partNumber, uploadId: id }, body, abortSignal });
    spare.push(body);
    if (!reply?.headers.etag) throw badAnswer(client.name, "a part got no ETag");
    return `<Part>${element("PartNumber", partNumber)}${element("ETag", reply.headers.etag)}</Part>`;
  }

  try {
    for await (const body of inParts(chunks, spare)) {
      if (uploadId === undefined && body.length < PART_BYTES) {
        await client.call({ method: "PUT", key, body, abortSignal });
        return;
      }
      uploadId ??= await begin(client, key, abortSignal);
      const sending = send(body, uploadId, String(sent.length + 1));
      // It is awaited in its turn; until then a failure must not count as unhandled.
      sending.catch(() => {});
      sent.push(sending);
      await sent.at(-1 - PARTS_AT_ONCE);
    }
    const body = `<CompleteMultipartUpload>${(await Promise.all(sent)).join("")}</CompleteMultipartUpload>`;
    await client.call({ method: "POST", key, query: { uploadId: uploadId ?? "" }, body, abortSignal });
  } catch (thrown) {
    await Promise.allSettled(sent);
    const limit = AbortSignal.timeout(CANCEL_LIMIT_MS);
    if (uploadId) await client.call({ method: "DELETE", key, query: { uploadId }, abortSignal: limit }).catch(() => {});
    throw thrown;
  }
}

async function begin(client: S3Client, key: string, abortSignal: Signal): Promise<string> {
  const reply = await client.call({ method: "POST", key, query: { uploads: "" }, abortSignal });
  const uploadId = valueOf(reply?.text ?? "", "UploadId");
  if (!uploadId) throw badAnswer(client.name, "an upload got no id");
  return uploadId;
}

/** Buffers are used again, since the collector lets dozens pile up. */
async function* inParts(chunks: AsyncIterable<Uint8Array>, spare: Buffer[]): AsyncGenerator<Buffer> {
  let count = 0;
  const nextBuffer = (): Buffer => {
    const size = PART_BYTES * (1 + Math.floor(count / PARTS_OF_ONE_SIZE));
    const used = spare.pop();
    return used?.length === size ? used : Buffer.allocUnsafeSlow(size);
  };
  let part = nextBuffer();
  let filled = 0;
  for await (const chunk of chunks) {
    for (let taken = 0; taken < chunk.length; ) {
      const piece = chunk.subarray(taken, taken + part.length - filled);
      part.set(piece, filled);
      taken += piece.length;
      filled += piece.length;
      if (filled < part.length) continue;
      yield part;
      count++;
      [part, filled] = [nextBuffer(), 0];
    }
  }
  if (filled > 0 || count === 0) yield part.subarray(0, filled);
}
