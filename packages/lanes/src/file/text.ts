import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { ConfigError } from "@execenv/core";
import { messageOf, printable, show } from "@execenv/core/adapter";

const MAX_BYTES = 1024 * 1024;

const READ_FAILURES: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  EACCES: "permission is denied",
  EISDIR: "it is a folder",
};

/** The text of a file in UTF-8 or UTF-16, without its byte order mark, and with every line end as `\n`. */
export function decodeText(file: string, bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  const damage = text.search(/[\0\ufffd]/);
  if (damage === -1) return text;
  throw errorAt(file, text, damage, "This is not text in UTF-8 or UTF-16. Save the file as UTF-8.");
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

/** Without a mark, the zero half of a first character in ASCII gives the byte order, as in YAML's specification. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  return (first === 0xfe && second === 0xff) || first === 0 ? "utf-16be" : "utf-8";
}
