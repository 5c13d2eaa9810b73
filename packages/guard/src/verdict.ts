import { EnvError } from "@execenv/core";

/** A guard's decision about a path. */
export type Verdict = Allowed | Denied;

/** The path may be used. */
export interface Allowed {
  allowed: true;
  /** The absolute path with all links resolved. For a new file or a dangling link, it is where a write would go. */
  landing: string;
  /** The root that contains it, as written in the policy. There is none for a temporary file, or without `roots`. */
  rule: string | undefined;
}

/** The path may not be used. */
export interface Denied {
  allowed: false;
  /** Also the `reason` of a call's `policy_denied`. More may be added. */
  reason:
    | "outside_roots"
    | "denied"
    | "read_only"
    | "holds_rule"
    | "unresolved"
    | "no_home"
    | "unpinned"
    | (string & {});
  /** The rule that denied it, as written in the policy, if there is one. */
  rule: string | undefined;
  /** The denied path: the given one, one that it passes through, or its real path. It may be outside the roots. */
  hop: string;
  /** The explanation. It reveals no path outside the roots, except for the rule's own. */
  message: string;
}

/** The `policy_denied` error inside a guard. Callers get a copy without `verdict`, whose `hop` may be outside the roots. */
export class Denial extends EnvError {
  readonly verdict: Denied;

  constructor(reason: Denied["reason"], hop: string, message: string, rule?: string) {
    super("policy_denied", message, { reason });
    this.verdict = { allowed: false, reason, rule, hop, message };
  }
}
