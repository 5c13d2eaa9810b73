import { RemoteExecutionError } from "@execenv/core";
import { printable, show } from "@execenv/core/adapter";

const LIMITED = /too ?many ?requests|rate limit|QPS exceeded/i;
const FULL = /no space left|disk quota/i;
/** Docker Hub answers alike for a private repository and for none at all. */
const ABSENT = /does not exist|manifest unknown|name unknown|not found|no matching manifest|no match for platform/i;
const LOCKED =
  /unauthorized|authentication required|no basic auth|authorization failed|denied:|access denied|forbidden|incorrect username/i;

/** A failed pull in our codes. Runtimes pass a registry's answer on only as text. `loginAdvice` is a sentence. */
export function pullFailure(image: string, said: string, loginAdvice: string): RemoteExecutionError {
  const failure = (code: string, reason: string, retryable: boolean, ...advice: string[]): RemoteExecutionError => {
    const message = [`Could not pull ${show(image)}: ${said.replace(/\.?\s*$/, ".")}`, ...advice].join(" ");
    return new RemoteExecutionError(code, printable(message), { reason, retryable });
  };
  // The words of a name or a URL say nothing about what went wrong.
  const words = said.replace(/"[^"]*"|\S*\/\S*/g, "").replaceAll(` ${image}`, " ");
  if (LIMITED.test(words)) return failure("connect_failed", "rate_limited", true);
  if (FULL.test(words)) return failure("connect_failed", "capacity", true);
  const isLocked = LOCKED.test(words);
  if (ABSENT.test(words) && !/no basic auth/i.test(words)) {
    return failure(
      "connect_failed",
      "image_not_found",
      false,
      "Check the name and the tag.",
      ...(isLocked ? [loginAdvice] : []),
    );
  }
  return isLocked
    ? failure("auth_failed", "pull_failed", false, loginAdvice)
    : failure("connect_failed", "pull_failed", true);
}

/** Whether the words of runc, crun or runsc say that the program to start is not there. */
export function lacksProgram(said: string): boolean {
  return /executable file .*not found|error finding executable|exec: "[^"]*": stat .*no such file/i.test(said);
}

/** The `no_shell` error, if that is why a runtime could not start `initArgv`. */
export function shellFailure(image: string, said: string): RemoteExecutionError | undefined {
  if (!(lacksProgram(said) && /["`]sh["`]/.test(said))) return undefined;
  const message = `The image ${show(image)} has no "sh" on its PATH. Use one with a POSIX shell and the usual tools.`;
  return new RemoteExecutionError("connect_failed", message, { reason: "no_shell", retryable: false });
}
