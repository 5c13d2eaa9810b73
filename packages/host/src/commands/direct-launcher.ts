import type { Socket } from "node:net";
import { constants } from "node:os";
import { startTimeOf } from "../procfs.ts";
import { DESCRIPTORS, type Launcher, spawnShell } from "./launcher.ts";
import type { LauncherKind } from "./plan.ts";
import { invoke } from "./programs.ts";
import { Replies } from "./replies.ts";
import { LAUNCHER_SCRIPT } from "./scripts.generated.ts";

/**
 * A launcher that is Node's own child, for systems without /proc or `setsid`, such as macOS. Its pipes are sockets,
 * which do no harm there: opening /dev/stdout duplicates the descriptor.
 */
export async function startDirectLauncher(kind: LauncherKind): Promise<Launcher> {
  const child = await spawnShell([...invoke(kind.shell), "-s"], kind, Object.keys(DESCRIPTORS).length);
  const socket = (descriptor: number): Socket => (child.stdio as unknown as Socket[]).at(descriptor) as Socket;
  const replies = new Replies(socket(1));
  const untaken = new Set<number>(Object.values(DESCRIPTORS));
  const exitCode = new Promise<number | undefined>((resolve) =>
    child.on("exit", (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? undefined))),
  );
  return {
    pid: child.pid as number,
    start: startTimeOf(child.pid as number),
    takePipe(name) {
      untaken.delete(DESCRIPTORS[name]);
      return Promise.resolve(socket(DESCRIPTORS[name]));
    },
    run(request) {
      for (const descriptor of untaken) socket(descriptor).destroy();
      socket(0).end(Buffer.concat([Buffer.from(LAUNCHER_SCRIPT), request]));
      return replies.next();
    },
    exitCode: () => exitCode,
    discard() {
      for (const descriptor of [0, 1, ...untaken]) socket(descriptor).destroy();
      child.unref();
    },
  };
}
