import { FileError } from "@execenv/core";
import { show } from "@execenv/core/adapter";

/** An archive that cannot be read to its end. */
export function damagedArchive(problem: string): FileError {
  return new FileError("archive.damaged", `The source's archive is damaged: ${problem}.`);
}

/** An entry that no honest source sends. */
export function unsafeEntry(path: string, problem: string): FileError {
  const message = `The source sent the entry ${show(path)}, which ${problem}. It was refused; do not trust this source.`;
  return new FileError("archive.unsafe_entry", message, { path });
}
