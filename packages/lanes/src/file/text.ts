import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { ConfigError } from "@execenv/core";
import { messageOf, printable, show } from "@execenv/core/adapter";

const MAX_BYTES = 1024 * 1024;

const READ_FAILURES: Readonly<Record<string, string>> = {
  ENOENT: "no such file or directory",
  EACCES: "permission denied",
  EISDIR: "it is a directory",
};

/** The text of a file in UTF-8 or UTF-16, without its byte order mark, and with every line end as `\n`. */
export function decodeText(file: string, bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  const badOffset = text.search(/[\0\ufffd]/);
  if (badOffset === -1) return text;
  throw errorAt(file, text, badOffset, "This is not text in UTF-8 or UTF-16. Save the file as UTF-8.");
}

/** The line of an offset, counted from 1. */
export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

/** An error about a place in a file. It quotes nothing from the file, since any line may hold a secret. */
export function errorAt(file: string, text: string, offset: number, message: string): ConfigError {
  return new ConfigError("config.invalid", printable(`${file}:${lineAt(text, offset)}: ${message}`));
}

export async function readBytes(file: string): Promise<Buffer> {
  const unreadable = (why: string, cause?: unknown): ConfigError =>
    new ConfigError("config.unreadable", printable(`Cannot read the configuration ${show(file)}: ${why}.`), { cause });
  const bytes = await buffer(createReadStream(file, { end: MAX_BYTES })).catch((thrown: NodeJS.ErrnoException) => {
    throw unreadable(READ_FAILURES[thrown.code ?? ""] ?? messageOf(thrown), thrown);
  });
  if (bytes.length > MAX_BYTES) throw unreadable("it is larger than 1 MiB");
  return bytes;
}

/** Without a byte order mark, the first character is assumed to be ASCII, and its zero byte gives the order. YAML specifies this. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  return (first === 0xfe && second === 0xff) || first === 0 ? "utf-16be" : "utf-8";
}
