export type Signal = AbortSignal | undefined;

/** No record of ours comes near this, nor does a page of a listing. */
export const MAX_REPLY_BYTES: number = 2 * 1024 * 1024;

/** What each part of a key looks like, so that every store and file system takes it as it is. */
export const KEY_SEGMENT: RegExp = /^[A-Za-z0-9][A-Za-z0-9._-]*$/;

/** A small object. */
export interface Stored {
  text: string;
  /** Stands for this content in a `swap`. */
  tag: string;
  /** At least this long has passed since it was written, by the store's clock. */
  ageMs: number;
}

/** Objects by key. "Missing" is only ever said of a key in a store that is there; all else rejects with `store.*`. */
export interface Store {
  /** For messages. It holds no secret. */
  readonly name: string;
  read(key: string, abortSignal: Signal): Promise<Stored | undefined>;
  /** Writes, if the object still has this tag or, with no tag, is missing. Gives the new tag, or else nothing. */
  swap(key: string, tag: string | undefined, text: string): Promise<string | undefined>;
  /** Removes a small object, if it still has this tag. */
  removeIf(key: string, tag: string): Promise<void>;
  /** The object appears whole or not at all. */
  upload(key: string, chunks: AsyncIterable<Uint8Array>, abortSignal: Signal): Promise<void>;
  /** The caller must read the chunks to their end, or abort. */
  download(key: string, abortSignal: AbortSignal): Promise<AsyncIterable<Uint8Array> | undefined>;
  /** Every key below `folder`, at any depth. */
  list(folder: string, abortSignal: Signal): Promise<string[]>;
  remove(key: string, abortSignal: Signal): Promise<void>;
  close(): void;
}
