import type { RemoteExecutionError } from "@execenv/core";
import { failure, show } from "@execenv/core/adapter";
import { permanentFailure, temporaryFailure } from "@execenv/core/internal";

const RATE_LIMITED = /too ?many ?requests|rate limit|QPS exceeded/i;
const DISK_FULL = /no space left|disk quota/i;
/** Docker Hub gives the same answer for a private repository as for one that does not exist. */
const NOT_FOUND = /does not exist|manifest unknown|name unknown|not found|no matching manifest|no match for platform/i;
const DENIED =
  /unauthorized|authentication required|no basic auth|authorization failed|denied:|access denied|forbidden|incorrect username/i;

/** Classifies a failed image pull by the runtime's error text, which is all it gives. `loginAdvice` is a full sentence. */
export function pullFailure(image: string, errorText: string, loginAdvice: string): RemoteExecutionError {
  const message = `Could not pull ${show(image)}: ${errorText.replace(/\.?\s*$/, ".")}`;
  // Remove image names and URLs, which could match the patterns by accident.
  const words = errorText.replace(/"[^"]*"|\S*\/\S*/g, "").replaceAll(` ${image}`, " ");
  if (RATE_LIMITED.test(words)) return temporaryFailure("rate_limited", message);
  if (DISK_FULL.test(words)) return temporaryFailure("capacity", message);
  const isDenied = DENIED.test(words);
  if (NOT_FOUND.test(words) && !/no basic auth/i.test(words))
    return permanentFailure(
      "image_not_found",
      `${message} Check the name and the tag.${isDenied ? ` ${loginAdvice}` : ""}`,
    );
  if (!isDenied) return temporaryFailure("pull_failed", message);
  return failure("auth_failed", `${message} ${loginAdvice}`, { reason: "pull_failed", retryable: false });
}

/** Whether an error message of runc, crun or runsc says that the program to start was not found. */
export function lacksProgram(errorText: string): boolean {
  return /executable file .*not found|error finding executable|exec: "[^"]*": stat .*no such file/i.test(errorText);
}

/** Returns the `no_shell` error if the runtime's message says that the image has no `sh`. */
export function shellFailure(image: string, errorText: string): RemoteExecutionError | undefined {
  if (!(lacksProgram(errorText) && /["`]sh["`]/.test(errorText))) return undefined;
  const message = `The image ${show(image)} has no "sh" on its PATH. Use one with a POSIX shell and the usual tools.`;
  return permanentFailure("no_shell", message);
}
