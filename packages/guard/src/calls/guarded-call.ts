import { EnvError, err, FileError, type FileResult, type FileSystem, ok, type PathRules, unwrap } from "@execenv/core";
import { messageOf, show } from "@execenv/core/adapter";
import type { Access, Judge } from "../judge.ts";
import type { Rulebook } from "../policy/rulebook.ts";
import type { Route } from "../resolve/trace.ts";
import { Denial } from "../verdict.ts";
import { checkArguments, type Rehearsal } from "./arguments.ts";
import type { Traffic } from "./traffic.ts";

/** Whether a call follows a last name that is a link. `slash` does so only for a path that ends in a separator. */
export type Following = "always" | "slash" | "never";

/** What the calls of one guarded file system share. */
export interface View {
  judge: Judge;
  traffic: Traffic;
  refuseLinks: boolean;
}

/** One call that is connected, and whose policy has been bound. */
export class GuardedCall {
  readonly book: Rulebook;
  readonly files: FileSystem;
  /** Absolute, and otherwise as the caller spelled it. */
  readonly path: string;
  readonly abortSignal: AbortSignal | undefined;
  readonly view: View;

  constructor(view: View, book: Rulebook, path: string, abortSignal: AbortSignal | undefined) {
    this.view = view;
    this.book = book;
    this.files = view.refuseLinks ? view.judge.env.withoutSymlinks() : view.judge.files;
    this.path = path;
    this.abortSignal = abortSignal;
  }

  get rules(): PathRules {
    return this.book.rules;
  }

  permit(access: Access, following: Following, path: string = this.path): Promise<Route> {
    const { judge, refuseLinks } = this.view;
    const followLast = following === "always" || (following === "slash" && this.rules.trim(path) !== path);
    return judge.permit(this.book, path, { access, followLast, refuseLinks, abortSignal: this.abortSignal });
  }
}

/** One call as it was made. Its error reads "Cannot `action` `path``after`". */
interface CallRequest {
  action: string;
  path: string;
  after?: string;
  abortSignal: AbortSignal | undefined;
  /** For a call that has more arguments than a path and a signal. */
  rehearse?: Rehearsal;
}

/** Runs a call, and gives what it throws the caller's own spelling. */
export async function runGuarded<T>(
  view: View,
  request: CallRequest,
  work: (call: GuardedCall) => Promise<T>,
): FileResult<T> {
  const { abortSignal } = request;
  let { path } = request;
  try {
    if (request.rehearse) await checkArguments(request.rehearse);
    // This checks the path and the signal, and connects.
    path = unwrap(await view.judge.env.absolutePath(path, abortSignal));
    return ok(await work(new GuardedCall(view, await view.judge.rulebook(abortSignal), path, abortSignal)));
  } catch (thrown) {
    return err(respell(thrown, { ...request, path }));
  }
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const INNER_CALL = new RegExp(`^Cannot [a-z ]+ (?:${QUOTED}(?: to ${QUOTED})?|[\\w ]+): `);

/** The same failure, as one of this call and its path. */
export function respell(thrown: unknown, { action, path, after = "" }: Omit<CallRequest, "abortSignal">): FileError {
  const known = thrown instanceof Denial ? thrown.toEnvError() : thrown;
  const error = known instanceof EnvError ? known : new EnvError("unknown", messageOf(known), { cause: known });
  const { code, retryable, mayHaveRun, reason, cause } = error;
  const explanation = error.message.replace(INNER_CALL, "").replace(/(?<![.?])$/, ".");
  return new FileError(code, `Cannot ${action} ${show(path)}${after}: ${explanation}`, {
    retryable,
    mayHaveRun,
    reason,
    cause,
    path: typeof path === "string" ? path : "",
  });
}

/** Whether a failure has one of these codes. */
export function hasCode(thrown: unknown, ...codes: string[]): boolean {
  return thrown instanceof EnvError && codes.includes(thrown.code);
}
