import { EnvError } from "@execenv/core";

/** What a guard says of a path. */
export type Verdict = Allowed | Denied;

/** The path may be used. */
export interface Allowed {
  allowed: true;
  /** Absolute and free of links. For a new file or a dangling link, it is where a write would land. */
  landing: string;
  /** The root that holds it, as the policy spells it. There is none for a temporary file, or without `roots`. */
  rule: string | undefined;
}

/** The path may not be used. */
export interface Denied {
  allowed: false;
  /** Also the `reason` of a call's `policy_denied`. The set is open. */
  reason:
    | "outside_roots"
    | "denied"
    | "read_only"
    | "holds_rule"
    | "unresolved"
    | "no_home"
    | "unpinned"
    | (string & {});
  /** The rule that decided, as the policy spells it, if one did. */
  rule: string | undefined;
  /** The absolute path that decided: the spelling, a place on the way, or the landing. It may be outside the roots. */
  hop: string;
  /** Why, in words that name nothing outside the roots but the rule. */
  message: string;
}

/** A verdict against a call, on its way to the caller, who gets all but the hop. */
export class Denial extends Error {
  readonly verdict: Denied;

  constructor(reason: Denied["reason"], hop: string, message: string, rule?: string) {
    super(message);
    this.verdict = { allowed: false, reason, rule, hop, message };
  }

  toEnvError(): EnvError {
    return new EnvError("policy_denied", this.message, { reason: this.verdict.reason });
  }
}
