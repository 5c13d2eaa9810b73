/** What every event has. */
export interface EventFacts {
  lane: string;
  /** The same for an open and all that follows on its env. */
  envId: string;
  sessionId: string | undefined;
  /** Those that `open` was given. */
  labels: Readonly<Record<string, string>>;
  /** In milliseconds since 1970. */
  startedAt: number;
  durationMs: number;
  /** A command that exits with any status is `ok`. */
  outcome: "ok" | "error";
  /** An error's message is left out, since it may quote output. */
  error?: { code: string; reason?: string | undefined };
}

/** What each type of event adds. */
export type EventDetails =
  | {
      type: "open";
      /** Whether the sandbox came from the pool. */
      warm?: boolean;
      /** As in `env.session`. */
      workspace?: "fresh" | "restored";
      reason?: string;
      snapshot?: string;
    }
  | {
      type: "call";
      method: string;
      path?: string;
      /** Where `renameFile` moves `path`. */
      to?: string;
      /** Its first 1,000 characters. An argv is given as JSON. */
      command?: string;
      exitCode?: number;
    }
  | { type: "save"; snapshot?: string }
  /** Also reported for `destroy`, which has no snapshot. */
  | { type: "release"; snapshot?: string };

/** Something that has ended. It holds no content of a file and no value of a variable. More types may be added. */
export type LaneEvent = EventFacts & EventDetails;
