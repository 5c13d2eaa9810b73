import { FileError } from "@execenv/core";
import { show } from "@execenv/core/adapter";

/** The error for an archive that is corrupt or truncated. */
export function damagedArchive(problem: string): FileError {
  return new FileError("archive.damaged", `The source's archive is damaged: ${problem}.`);
}

/** The error for an entry that only a malicious or broken source would send. */
export function unsafeEntry(path: string, problem: string): FileError {
  const message = `The source sent the entry ${show(path)}, which ${problem}. It was refused; do not trust this source.`;
  return new FileError("archive.unsafe_entry", message, { path });
}
