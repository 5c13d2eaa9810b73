import { failure } from "@execenv/core/adapter";
import { KEY_SEGMENT, type Signal, type Store, type Stored } from "../store.ts";
import { type Reply, S3Client } from "./client.ts";
import { badAnswer, type Refusal } from "./errors.ts";
import type { S3Settings } from "./settings.ts";
import { upload } from "./upload.ts";
import { valueOf, valuesOf } from "./xml.ts";

/** Both dates of an object's age are in whole seconds. */
const DATE_STEP_MS = 1000;
/** S3 may give a page with no key while it passes over deleted ones. */
const MAX_BARREN_PAGES = 100;
const NO_OBJECTS_TAG = `"${"0".repeat(32)}"`;

/** A 404 without this code may be a proxy's, or about the bucket. */
const isMissingKey = ({ status, code }: Refusal): boolean => status === 404 && code === "NoSuchKey";
const isConflict = (refusal: Refusal): boolean => [409, 412].includes(refusal.status) || isMissingKey(refusal);

/** A store in a bucket. */
export class S3Store implements Store {
  readonly name: string;
  readonly #client: S3Client;
  readonly #prefix: string;
  #keepsConditions: boolean = false;

  constructor(settings: S3Settings) {
    this.#client = new S3Client(settings);
    this.#prefix = settings.prefix;
    this.name = this.#client.name;
  }

  async read(key: string, abortSignal: Signal): Promise<Stored | undefined> {
    const reply = await this.#client.call({ method: "GET", key, expects: isMissingKey, abortSignal });
    if (!reply) return undefined;
    const { date, "last-modified": written = "" } = reply.headers;
    const ageMs = (date ? Date.parse(date) : Date.now()) - Date.parse(written) - DATE_STEP_MS;
    if (Number.isNaN(ageMs)) throw badAnswer(this.name, "an object has no date");
    return { text: reply.text, tag: this.#tagOf(reply), ageMs };
  }

  async swap(key: string, tag: string | undefined, text: string): Promise<string | undefined> {
    const reply = await this.#put(key, tag, text);
    if (reply && !this.#keepsConditions) await this.#requireConditions(key, text);
    return reply && this.#tagOf(reply);
  }

  async removeIf(key: string, tag: string): Promise<void> {
    const isUnknown = ({ status }: Refusal): boolean => status === 501;
    let refusal: Refusal | undefined;
    const expects = (given: Refusal): boolean => isConflict((refusal = given)) || isUnknown(given);
    await this.#client.call({ method: "DELETE", key, headers: { "if-match": tag }, expects });
    // Some servers have conditions on writes alone.
    if (refusal && isUnknown(refusal) && (await this.read(key, undefined))?.tag === tag)
      await this.remove(key, undefined);
  }

  upload(key: string, chunks: AsyncIterable<Uint8Array>, abortSignal: Signal): Promise<void> {
    return upload(this.#client, key, chunks, abortSignal);
  }

  download(key: string, abortSignal: AbortSignal): Promise<AsyncIterable<Uint8Array> | undefined> {
    return this.#client.stream({ method: "GET", key, expects: isMissingKey, abortSignal });
  }

  async list(folder: string, abortSignal: Signal): Promise<string[]> {
    const prefix = `${this.#prefix}${folder}/`;
    const seen = new Set<string>();
    let barrenPages = 0;
    for (let next: string | undefined; ; ) {
      const query = { "list-type": "2", prefix, ...(next && { "continuation-token": next }) };
      const { text = "" } = (await this.#client.call({ method: "GET", query, abortSignal })) ?? {};
      if (!text.includes("</ListBucketResult>")) throw badAnswer(this.name, "a listing is not one");
      // These may be about to be removed, so the server's filter is not taken on trust.
      const below = valuesOf(text, "Key").filter((key) => key.startsWith(prefix));
      barrenPages = below.every((key) => seen.has(key)) ? barrenPages + 1 : 0;
      for (const key of below) seen.add(key);
      if (valueOf(text, "IsTruncated") !== "true")
        return [...seen].map((key) => key.slice(this.#prefix.length)).filter(isOurKey);
      next = valueOf(text, "NextContinuationToken");
      if (!next || barrenPages > MAX_BARREN_PAGES) throw badAnswer(this.name, "a listing does not end");
    }
  }

  async remove(key: string, abortSignal: Signal): Promise<void> {
    await this.#client.call({ method: "DELETE", key, expects: isMissingKey, abortSignal });
  }

  close(): void {
    this.#client.close();
  }

  #put(key: string, tag: string | undefined, body: string): Promise<Reply | undefined> {
    const condition = tag === undefined ? { "if-none-match": "*" } : { "if-match": tag };
    const headers = { ...condition, "content-type": "application/json" };
    return this.#client.call({ method: "PUT", key, headers, body, expects: isConflict });
  }

  /** A server that ignores conditions would let two writers in, and never say so. The same text again does no harm. */
  async #requireConditions(key: string, text: string): Promise<void> {
    if ((await this.#put(key, NO_OBJECTS_TAG, text)) || (await this.#put(key, undefined, text))) {
      const problem = "ignores If-Match or If-None-Match on a write, so it cannot keep a session to one writer";
      throw failure("store.unfit", `The snapshot store ${this.name} ${problem}. Upgrade the server, or use a folder.`);
    }
    this.#keepsConditions = true;
  }

  #tagOf({ headers }: Reply): string {
    if (!headers.etag) throw badAnswer(this.name, "an object has no ETag");
    return headers.etag;
  }
}

function isOurKey(key: string): boolean {
  return key.split("/").every((segment) => KEY_SEGMENT.test(segment));
}
