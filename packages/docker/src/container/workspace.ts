import { posix } from "node:path";
import { onAbort, show, throwIfAborted } from "@execenv/core/adapter";
import type { Channel } from "@execenv/posix";
import { WORKSPACE } from "@execenv/posix/sandbox";
import type { Daemon } from "../daemon/daemon.ts";
import { explain, failure, lasting, Refusal } from "../errors.ts";
import { runToEnd } from "../exec/run.ts";
import { mountPoint } from "../mounts.ts";
import type { Container } from "./container.ts";
import { folderArchive } from "./folder-archive.ts";

/** Answers in one line: "ok", or "locked", the user's ids, the working folder's owner, and where that folder really is. */
const CHECK = `if [ -w . ] && [ -x . ]; then echo ok; else (
  while read -r field value _; do
    case $field in Uid:) uid=$value ;; Gid:) gid=$value ;; esac
  done </proc/self/status
  folder=$(pwd -P)
  echo "locked $uid $gid $(stat -c %u "$folder" 2>/dev/null || echo 0) $folder"
) fi
`;

/**
 * Makes the workspace of a new container writable by its user. The question goes to a shell that the engine gets next,
 * so only a workspace that has to change costs a request.
 */
export async function prepareWorkspace(
  daemon: Daemon,
  container: Container,
  shell: Channel,
  abortSignal: AbortSignal,
): Promise<void> {
  const answer = await ask(shell, CHECK, abortSignal);
  if (answer === "ok") return;
  const [, uid, gid, owner = "", folder] = /^locked (\d+) (\d+) (\d+) (.*)$/.exec(answer) ?? [];
  if (folder === undefined) throw await failedToStart(container, answer);
  const { Id, Config, HostConfig } = container.info;
  if (Config.WorkingDir !== WORKSPACE || !(await mayChange(daemon, container, folder, abortSignal))) return;

  // Root has no capabilities in another user's container, so only the daemon can change an owner. It refuses on a
  // read-only root, and under a tmpfs it reports success for a folder that no one sees.
  if (!HostConfig.ReadonlyRootfs) {
    const archive = folderArchive(posix.basename(folder), Number(uid), Number(gid));
    const place = { path: posix.dirname(folder), noOverwriteDirNonDir: true };
    const unpacking = daemon.api(abortSignal).getContainer(Id).putArchive(archive, place);
    await unpacking.catch((thrown: unknown) => (thrown instanceof Refusal ? undefined : Promise.reject(thrown)));
    if ((await ask(shell, CHECK, abortSignal)) === "ok") return;
  }
  await openToAll(container, owner, abortSignal);
}

/** Never a folder of the daemon's machine: not a bind mount, nor a volume whose options may make it one. */
async function mayChange(
  daemon: Daemon,
  { info }: Container,
  folder: string,
  abortSignal: AbortSignal,
): Promise<boolean> {
  for (const { Type, Name = "", RW, Destination } of info.Mounts) {
    const holdsIt = [WORKSPACE, folder].some((path) => `${path}/`.startsWith(`${mountPoint(Destination)}/`));
    if (!holdsIt || Type === "tmpfs") continue;
    if (Type !== "volume" || !RW) return false;
    const { Driver, Options } = await daemon
      .api(abortSignal)
      .getVolume(Name)
      .inspect()
      .catch((thrown: unknown) => Promise.reject(explain(`inspect the volume ${show(Name)}`, thrown)));
    if (Driver !== "local" || Object.keys(Options ?? {}).length > 0) return false;
  }
  return true;
}

async function openToAll(container: Container, owner: string, abortSignal: AbortSignal): Promise<void> {
  const chmod = await container.exec(["chmod", "a+rwx", WORKSPACE], owner, abortSignal);
  const { exitCode, output } = await runToEnd(chmod, abortSignal);
  throwIfAborted(abortSignal);
  if (exitCode === 0) return;
  const message = `Could not make ${WORKSPACE} writable: ${output}. In the image, give it to the container's user.`;
  throw exitCode === undefined ? await failedToStart(container, output) : lasting("workspace_not_writable", message);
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
    if (shell.stdout.readableEnded) finish();
    else shell.stdin.write(question);
  });
}

async function failedToStart(container: Container, said: string): Promise<Error> {
  const loss = await container.diagnose();
  if (loss) return loss;
  const message = `The first shell in the container ${show(container.name)} ended without an answer. ${said}`;
  return failure("connect_failed", message.trim());
}
