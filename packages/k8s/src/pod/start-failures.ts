import type { RemoteExecutionError } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import type { V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { failure, lasting, passing, sentence } from "../errors.ts";
import { containerEnding, containerStatuses, type Ending } from "./loss.ts";

const PULL_FAILURES = [
  "ErrImagePull",
  "ImagePullBackOff",
  "ImageInspectError",
  "RegistryUnavailable",
  "SignatureValidationFailed",
];
const START_FAILURES = [
  "CreateContainerConfigError",
  "CreateContainerError",
  "RunContainerError",
  "StartError",
  "PostStartHookError",
];

/** In the words of runc, crun and runsc. Kubernetes has no code for it. */
export function isProgramMissing(message: string): boolean {
  return /executable file .*not found|error finding executable|exec: "[^"]*": stat .*no such file/.test(message);
}

/** Why `container` will not come to run, if the status of `pod` shows that. `subject` is as in "pod a/b". */
export function startFailure(pod: V1Pod, container: string, subject: string): RemoteExecutionError | undefined {
  const { phase, reason = "", message } = pod.status ?? {};
  if (phase === "Failed" && reason) {
    const text = `The node turned ${subject} away (${reason}): ${sentence(message)}`;
    return passing(reason.startsWith("OutOf") ? "capacity" : "refused", text);
  }
  const isOver = phase === "Failed" || phase === "Succeeded";
  for (const status of containerStatuses(pod)) {
    const error = containerFailure(status, subject);
    if (error) return error;
    const { name, state, lastState } = status;
    const ended = state?.waiting?.reason === "CrashLoopBackOff" ? lastState?.terminated : state?.terminated;
    // An init container is meant to end.
    if (ended && (name === container || (isOver && ended.exitCode !== 0)))
      return endedEarly(containerEnding(name, ended), subject);
  }
  return isOver ? endedEarly(containerEnding(container, undefined), subject) : undefined;
}

export function endedEarly({ reason, text }: Ending, subject: string): RemoteExecutionError {
  return (reason === "evicted" || reason === "removed" ? passing : lasting)(reason, `The ${subject} ${text}`);
}

function containerFailure(
  { name, image, state }: V1ContainerStatus,
  subject: string,
): RemoteExecutionError | undefined {
  const { reason = "", message = "" } = state?.waiting ?? state?.terminated ?? {};
  if (reason === "InvalidImageName" || reason === "ErrImageNeverPull") {
    return lasting("image_not_found", `There is no image ${show(image)}: ${sentence(message)}`);
  }
  if (PULL_FAILURES.includes(reason)) return pullFailure(image, message);
  if (!START_FAILURES.includes(reason)) return undefined;
  if (isProgramMissing(message) && /["`]sh["`]/.test(message)) {
    return lasting(
      "no_shell",
      `The image ${show(image)} has no "sh" on its PATH. Use one with a POSIX shell and the usual tools.`,
    );
  }
  const text = `The container "${name}" of ${subject} could not start (${reason}): ${sentence(message)}`;
  return (/deadline exceeded|timed out|is reserved/.test(message) ? passing : lasting)("start_failed", text);
}

function pullFailure(image: string, message: string): RemoteExecutionError {
  const text = `Could not pull the image ${show(image)}: ${sentence(message)}`;
  // Names and addresses, which the message quotes, could hold any of these words.
  const said = message.replaceAll(image, "").replace(/"[^"]*"|\w+:\/\/\S+/g, "");
  if (/too ?many ?requests|QPS exceeded/i.test(said)) return passing("rate_limited", text);
  if (/no space left/i.test(said)) return passing("capacity", text);
  if (/repository does not exist|not found|manifest unknown|name unknown/i.test(said)) {
    return lasting("image_not_found", `${text} Check its name and tag, and "imagePullSecrets" if it is private.`);
  }
  if (/unauthorized|forbidden|denied|authorization failed|no basic auth|authentication required/i.test(said)) {
    const advice = 'Name a secret that holds the credentials for its registry in "imagePullSecrets".';
    return failure("auth_failed", `${text} ${advice}`, { reason: "pull_failed" });
  }
  return passing("pull_failed", text);
}
