import { posix } from "node:path";
import { failure, show, throwIfAborted } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { Channel } from "@execenv/posix";
import { WORKSPACE } from "@execenv/posix/sandbox";
import type { Daemon } from "../daemon/daemon.ts";
import { Refusal } from "../errors.ts";
import { ask } from "../exec/ask.ts";
import { runToEnd } from "../exec/run.ts";
import { shellWord } from "../shell-word.ts";
import type { Container } from "./container.ts";
import { folderArchive } from "./folder-archive.ts";
import { TEMP } from "./specification.ts";
import { isAnonymous, mayChange } from "./volumes.ts";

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
  const { Id, HostConfig } = container.info;
  if (!(await mayChange(daemon, container, { paths: [WORKSPACE, folder], owner }, abortSignal))) return;

  // Root has no capabilities in another user's container, so only the daemon can change an owner. With a read-only root
  // it unpacks only inside a volume, so there the archive's one entry is its own top folder.
  const [path, entry] = HostConfig.ReadonlyRootfs ? [folder, ""] : [posix.dirname(folder), posix.basename(folder)];
  const archive = folderArchive(entry, Number(uid), Number(gid));
  const unpacking = daemon.api(abortSignal).getContainer(Id).putArchive(archive, { path, noOverwriteDirNonDir: true });
  await unpacking.catch((thrown: unknown) => (thrown instanceof Refusal ? undefined : Promise.reject(thrown)));
  // Under a tmpfs, it reports success for a folder that no one sees.
  if ((await ask(shell, CHECK, abortSignal)) === "ok") return;
  await openToAll(container, { folder: WORKSPACE, mode: "a+rwx", owner }, abortSignal);
}

/** A volume starts as the image's folder is, or as root's alone where the image has none. */
export async function prepareTemp(
  daemon: Daemon,
  container: Container,
  shell: Channel,
  abortSignal: AbortSignal,
): Promise<void> {
  const volume = container.info.Mounts.find(({ Destination }) => Destination === TEMP)?.Name;
  if (!volume || !isAnonymous(container.info, volume)) return;
  const answer = await ask(shell, `stat -L -c '%a %u' ${TEMP} 2>/dev/null || echo 0 0\n`, abortSignal);
  const [, mode, owner] = /^(\d+) (\d+)$/.exec(answer) ?? [];
  if (owner === undefined) throw await failedToStart(container, answer);
  if (mode === "1777" || !(await mayChange(daemon, container, { paths: [TEMP], owner }, abortSignal))) return;
  await openToAll(container, { folder: TEMP, mode: "1777", owner }, abortSignal);
}

/** A session may come back as another user. */
export async function prepareCache(
  container: Container,
  shell: Channel,
  folder: string,
  abortSignal: AbortSignal,
): Promise<void> {
  const word = shellWord(folder);
  const answer = await ask(
    shell,
    `[ -w ${word} ] && echo ok || stat -L -c %u ${word} 2>/dev/null || echo 0\n`,
    abortSignal,
  );
  if (answer === "ok") return;
  if (!/^\d+$/.test(answer)) throw await failedToStart(container, answer);
  await openToAll(container, { folder, mode: "a+rwx", owner: answer }, abortSignal);
}

async function openToAll(
  container: Container,
  { folder, mode, owner }: { folder: string; mode: string; owner: string },
  abortSignal: AbortSignal,
): Promise<void> {
  const chmod = await container.exec(["chmod", mode, folder], owner, abortSignal);
  const { exitCode, output } = await runToEnd(chmod, abortSignal);
  throwIfAborted(abortSignal);
  if (exitCode === 0) return;
  const message = `Could not make ${folder} writable: ${output}. In the image, give it to the container's user.`;
  throw exitCode === undefined
    ? await failedToStart(container, output)
    : permanentFailure("workspace_not_writable", message);
}

async function failedToStart(container: Container, said: string): Promise<Error> {
  const loss = await container.diagnose();
  if (loss) return loss;
  const message = `The first shell in the container ${show(container.name)} ended without an answer. ${said}`;
  return failure("connect_failed", message.trim());
}
