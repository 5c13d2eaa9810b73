import { onAbort, show, throwIfAborted } from "@execenv/core/adapter";
import type { Channel } from "@execenv/posix";
import { WORKSPACE } from "@execenv/posix/sandbox";
import type { Daemon } from "../daemon/daemon.ts";
import { failure, lasting } from "../errors.ts";
import { runToEnd } from "../exec/run.ts";
import { mountPoint } from "../mounts.ts";
import type { Container } from "./container.ts";

/** Answers in one line, with builtins alone: "ok", or "locked", the user's ids and where the working folder really is. */
const CHECK = `if [ -w . ] && [ -x . ]; then echo ok; else (
  while read -r field value _; do
    case $field in Uid:) uid=$value ;; Gid:) gid=$value ;; esac
  done </proc/self/status
  echo "locked $uid:$gid $(pwd -P)"
) fi
`;
/** chown needs a capability that may have been dropped. The folder's owner needs none for chmod. */
const HAND_OVER = 'if chown "$1" .; then chmod u+rwx .; else chmod a+rwx .; fi';

/**
 * Makes the workspace of a new container writable by its user. The question goes to a shell that the engine gets next,
 * so only a workspace that has to change costs an exec of its own.
 */
export async function prepareWorkspace(
  daemon: Daemon,
  container: Container,
  shell: Channel,
  abortSignal: AbortSignal,
): Promise<void> {
  const answer = await ask(shell, CHECK, abortSignal);
  if (answer === "ok") return;
  const [, owner, realPath] = /^locked (\d+:\d+) (.*)$/.exec(answer) ?? [];
  if (owner === undefined) throw await failedToStart(container, answer);
  if (container.info.Config.WorkingDir !== WORKSPACE) return;
  for (const path of new Set([WORKSPACE, realPath ?? ""]))
    if (!(await mayChange(daemon, container, path, abortSignal))) return;
  const asRoot = await container.exec(["sh", "-c", HAND_OVER, "sh", owner], "0:0", abortSignal);
  const { exitCode, output } = await runToEnd(asRoot, abortSignal);
  throwIfAborted(abortSignal);
  if (exitCode === 0) return;
  const message = `Could not make ${WORKSPACE} writable by ${owner}: ${output}. Give it to that user in the image.`;
  throw exitCode === undefined ? await failedToStart(container, output) : lasting("workspace_not_writable", message);
}

/** Never a folder of the daemon's machine: not a bind mount, nor a volume whose options may make it one. */
async function mayChange(
  daemon: Daemon,
  { info }: Container,
  path: string,
  abortSignal: AbortSignal,
): Promise<boolean> {
  for (const { Type, Name = "", RW, Destination } of info.Mounts) {
    if (!`${path}/`.startsWith(`${mountPoint(Destination)}/`) || Type === "tmpfs") continue;
    if (Type !== "volume" || !RW) return false;
    const { Driver, Options } = await daemon.api(abortSignal).getVolume(Name).inspect();
    if (Driver !== "local" || Object.keys(Options ?? {}).length > 0) return false;
  }
  return true;
}

/** The first line that the shell prints, or its last words. It leaves the shell's streams as it found them. */
function ask(shell: Channel, question: string, abortSignal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = "";
    const finish = (): void => {
      cancel();
      shell.stdout.off("readable", read).off("end", finish);
      resolve(text.trim());
    };
    const read = (): void => {
      text += (shell.stdout.read() as Buffer | null)?.toString() ?? "";
      if (text.includes("\n")) finish();
    };
    const cancel = onAbort(abortSignal, () => reject(abortSignal.reason));
    shell.stdout.on("readable", read).on("end", finish);
    shell.stdin.write(question);
  });
}

async function failedToStart(container: Container, said: string): Promise<Error> {
  const loss = await container.diagnose();
  if (loss) return loss;
  const message = `The first shell in the container ${show(container.name)} ended without an answer. ${said}`;
  return failure("connect_failed", message.trim());
}
