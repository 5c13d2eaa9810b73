import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";
import { editFile, withWriteLock } from "../files/edit-file.ts";
import { mediaTypeOf } from "./media-types.ts";

/** Creates or replaces a file. A media file's content comes as base64. */
export async function write(env: ExecutionEnv, path: string, content: string): Promise<void> {
  const data = mediaTypeOf(path) === undefined ? content : fromBase64(content, path);
  unwrap(await withWriteLock(env, () => env.writeFile(path, data)));
}

/** Removes a file, a link, or a folder with its contents. */
export async function remove(env: ExecutionEnv, path: string): Promise<void> {
  unwrap(await withWriteLock(env, () => env.remove(path, { recursive: true })));
}

/** Returns the number of replacements. An empty `oldText` is allowed only to fill an empty file. */
export async function edit(
  env: ExecutionEnv,
  path: string,
  change: { oldText: string; newText: string; replaceAll: boolean },
): Promise<number> {
  if (change.oldText !== "") return (await editFile(env, path, change)).replacements;
  return withWriteLock(env, async () => {
    if (unwrap(await env.readBinaryFile(path)).length > 0) {
      throw new FileError("invalid", `${path} is not empty, so give the text to replace.`, { path });
    }
    unwrap(await env.writeFile(path, change.newText));
    return change.newText === "" ? 0 : 1;
  });
}

/** Validates before decoding, because `Buffer.from` silently skips characters that are not base64. */
function fromBase64(content: string, path: string): Uint8Array {
  const digits = content.replace(/^data:[^,]*,/, "").trimEnd();
  if (!/[^\w+/= \t\r\n-]/.test(digits) && /^[^=]*(?:=\s*){0,2}$/.test(digits)) return Buffer.from(digits, "base64");
  throw new FileError("invalid", `${path} is a media file by its name, so its content must be base64.`, { path });
}
