/** Bytes that were left out of a stream. No marker is inserted in the text. */
export interface Gap {
  /** Where they were, as an index into the string. */
  at: number;
  /** How many there were. */
  bytes: number;
}

/** What a command printed, as UTF-8 with substitution. */
export interface Output {
  stdout: string;
  stderr: string;
  dropped: { stdout?: Gap; stderr?: Gap };
}
