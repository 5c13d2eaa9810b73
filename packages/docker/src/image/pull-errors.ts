import type { RemoteExecutionError } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { failure, isFull, lasting } from "../errors.ts";

const LIMITED = /toomanyrequests|too many requests|rate limit/i;
/** Docker Hub answers alike for a private repository and for none at all. */
const ABSENT = /does not exist|manifest unknown|name unknown|not found|no matching manifest|no match for platform/i;
const LOCKED =
  /unauthorized|authentication required|no basic auth|authorization failed|denied:|forbidden|incorrect username/i;

/** The daemon passes a registry's answer on as text, mostly under status 500 or in the middle of a success. */
export function pullFailure(image: string, said: string, loginAdvice: string): RemoteExecutionError {
  const message = `Could not pull ${show(image)}: ${said.replace(/\.?\s*$/, ".")}`;
  // The words of a name or a URL say nothing about what went wrong.
  const words = said.replaceAll(/\S*\/\S*/g, "").replaceAll(image, "");
  if (LIMITED.test(words)) return failure("connect_failed", message, { reason: "rate_limited" });
  if (isFull(words)) return failure("connect_failed", message, { reason: "capacity" });
  if (/no basic auth/i.test(words) || (LOCKED.test(words) && !ABSENT.test(words))) {
    return failure("auth_failed", `${message} ${loginAdvice}`, { reason: "pull_failed" });
  }
  if (ABSENT.test(words)) {
    return lasting(
      "image_not_found",
      `${message} Check the name and the tag.${LOCKED.test(words) ? ` ${loginAdvice}` : ""}`,
    );
  }
  return failure("connect_failed", message, { reason: "pull_failed" });
}
