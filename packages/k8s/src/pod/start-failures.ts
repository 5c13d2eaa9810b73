import type { RemoteExecutionError } from "@execenv/core";
import { failure, show } from "@execenv/core/adapter";
import { permanentFailure, temporaryFailure } from "@execenv/core/internal";
import { pullFailure, shellFailure } from "@execenv/posix/sandbox";
import type { V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { reasonSentence } from "../errors.ts";
import { containerStatuses, containerTermination, type Termination } from "./loss.ts";

const LOGIN_ADVICE = 'If it is private, name a secret with its credentials in "imagePullSecrets".';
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

/** Returns an error if the pod's status shows that `container` will never run. `subject` is text such as "pod a/b". */
export function startFailure(pod: V1Pod, container: string, subject: string): RemoteExecutionError | undefined {
  const { phase, reason = "", message } = pod.status ?? {};
  if (phase === "Failed" && reason) {
    const text = `The node rejected ${subject} (${reason}): ${reasonSentence(message)}`;
    return temporaryFailure(reason.startsWith("OutOf") ? "capacity" : "refused", text);
  }
  const isOver = phase === "Failed" || phase === "Succeeded";
  for (const status of containerStatuses(pod)) {
    const error = containerFailure(status, subject);
    if (error) return error;
    const { name, state, lastState } = status;
    const ended = state?.waiting?.reason === "CrashLoopBackOff" ? lastState?.terminated : state?.terminated;
    // An init container is expected to exit, so another container's exit counts only if it has failed the pod.
    if (ended && (name === container || (isOver && ended.exitCode !== 0)))
      return terminatedDuringStart(containerTermination(name, ended), subject);
  }
  return isOver ? terminatedDuringStart(containerTermination(container, undefined), subject) : undefined;
}

export function terminatedDuringStart({ reason, text }: Termination, subject: string): RemoteExecutionError {
  const retryable = reason === "evicted" || reason === "removed";
  return failure("connect_failed", `The ${subject} ${text}`, { reason, retryable });
}

function containerFailure(
  { name, image, state }: V1ContainerStatus,
  subject: string,
): RemoteExecutionError | undefined {
  const { reason = "", message = "" } = state?.waiting ?? state?.terminated ?? {};
  if (reason === "InvalidImageName" || reason === "ErrImageNeverPull") {
    return permanentFailure("image_not_found", `Image ${show(image)} not found: ${reasonSentence(message)}`);
  }
  if (PULL_FAILURES.includes(reason)) return pullFailure(image, message, LOGIN_ADVICE);
  if (!START_FAILURES.includes(reason)) return undefined;
  const noShell = shellFailure(image, message);
  if (noShell) return noShell;
  const text = `The container "${name}" of ${subject} could not start (${reason}): ${reasonSentence(message)}`;
  const retryable = /deadline exceeded|timed out|is reserved/.test(message);
  return failure("connect_failed", text, { reason: "start_failed", retryable });
}
