import { posix } from "node:path";
import { failure, show, throwIfAborted } from "@execenv/core/adapter";
import { permanentFailure, quote } from "@execenv/core/internal";
import type { Channel } from "@execenv/posix";
import { WORKSPACE } from "@execenv/posix/sandbox";
import { HttpError } from "../errors.ts";
import { askShell } from "../exec/ask-shell.ts";
import type { Container } from "./container.ts";
import { TEMP } from "./create-request.ts";
import { folderArchive } from "./folder-archive.ts";
import { isAnonymous, mayChangePermissions } from "./volumes.ts";

/** A script that prints "ok" if the working folder is writable, and otherwise "locked UID GID OWNER REAL_PATH". */
const CHECK_WRITABLE = `if [ -w . ] && [ -x . ]; then echo ok; else (
  while read -r field value _; do
    case $field in Uid:) uid=$value ;; Gid:) gid=$value ;; esac
  done </proc/self/status
  folder=$(pwd -P)
  echo "locked $uid $gid $(stat -c %u "$folder" 2>/dev/null || echo 0) $folder"
) fi
`;

/**
 * Makes the workspace of a new container writable by its user. The check runs in a shell that the engine then reuses,
 * so a workspace that is already writable costs no extra request to the daemon.
 */
export async function prepareWorkspace(container: Container, shell: Channel, abortSignal: AbortSignal): Promise<void> {
  const reply = await askShell(shell, CHECK_WRITABLE, abortSignal);
  if (reply === "ok") return;
  const [, uid, gid, owner = "", folder] = /^locked (\d+) (\d+) (\d+) (.*)$/.exec(reply) ?? [];
  if (folder === undefined) throw await failedToStart(container, reply);
  const { ReadonlyRootfs } = container.info.HostConfig;
  if (!(await mayChangePermissions(container, { paths: [WORKSPACE, folder], owner }, abortSignal))) return;

  // Change the owner by having the daemon unpack an archive over the folder. chown would fail, because root has no
  // capabilities in a container whose user is not root. With a read-only root the daemon unpacks only inside a volume,
  // so the archive then names the volume's top folder.
  const [path, entry] = ReadonlyRootfs ? [folder, ""] : [posix.dirname(folder), posix.basename(folder)];
  const archive = folderArchive(entry, Number(uid), Number(gid));
  const target = container.daemon.api(abortSignal).getContainer(container.info.Id);
  const unpacking = target.putArchive(archive, { path, noOverwriteDirNonDir: true });
  await unpacking.catch((thrown: unknown) => (thrown instanceof HttpError ? undefined : Promise.reject(thrown)));
  // Check again: for a tmpfs the daemon reports success, but changes the folder that is hidden beneath the mount.
  if ((await askShell(shell, CHECK_WRITABLE, abortSignal)) === "ok") return;
  await makeWorldWritable(container, { folder: WORKSPACE, mode: "a+rwx", owner }, abortSignal);
}

/** Gives an anonymous volume at /tmp the mode 1777. A volume has the mode of the image's folder, or else root's 755. */
export async function prepareTemp(container: Container, shell: Channel, abortSignal: AbortSignal): Promise<void> {
  const volume = container.info.Mounts.find(({ Destination }) => Destination === TEMP)?.Name;
  if (!volume || !isAnonymous(container.info, volume)) return;
  const reply = await askShell(shell, `stat -L -c '%a %u' ${TEMP} 2>/dev/null || echo 0 0\n`, abortSignal);
  const [, mode, owner] = /^(\d+) (\d+)$/.exec(reply) ?? [];
  if (owner === undefined) throw await failedToStart(container, reply);
  if (mode === "1777" || !(await mayChangePermissions(container, { paths: [TEMP], owner }, abortSignal))) return;
  await makeWorldWritable(container, { folder: TEMP, mode: "1777", owner }, abortSignal);
}

/** Makes the cache volume writable. It may have been created by an earlier sandbox that ran as another user. */
export async function prepareCache(
  container: Container,
  shell: Channel,
  folder: string,
  abortSignal: AbortSignal,
): Promise<void> {
  const word = quote(folder);
  const script = `[ -w ${word} ] && echo ok || stat -L -c %u ${word} 2>/dev/null || echo 0\n`;
  const reply = await askShell(shell, script, abortSignal);
  if (reply === "ok") return;
  if (!/^\d+$/.test(reply)) throw await failedToStart(container, reply);
  await makeWorldWritable(container, { folder, mode: "a+rwx", owner: reply }, abortSignal);
}

async function makeWorldWritable(
  container: Container,
  { folder, mode, owner }: { folder: string; mode: string; owner: string },
  abortSignal: AbortSignal,
): Promise<void> {
  const { exitCode, output } = await container.run(["chmod", mode, folder], owner, abortSignal);
  throwIfAborted(abortSignal);
  if (exitCode === 0) return;
  const message = `Could not make ${folder} writable: ${output}. In the image, give it to the container's user.`;
  throw exitCode === undefined
    ? await failedToStart(container, output)
    : permanentFailure("workspace_not_writable", message);
}

async function failedToStart(container: Container, output: string): Promise<Error> {
  const loss = await container.diagnose();
  if (loss) return loss;
  const message = `The first shell in the container ${show(container.name)} ended without an answer. ${output}`;
  return failure("connect_failed", message.trim());
}
