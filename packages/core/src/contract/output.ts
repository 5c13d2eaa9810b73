/** Bytes that were left out of a stream. No marker is inserted in the text. */
export interface Gap {
  /** Where the bytes were left out, as an index into the string. */
  at: number;
  /** How many bytes were left out. */
  bytes: number;
}

/** A command's output, decoded as UTF-8 with U+FFFD for invalid bytes. */
export interface Output {
  stdout: string;
  stderr: string;
  dropped: { stdout?: Gap; stderr?: Gap };
}
