import type { Socket } from "node:net";
import { constants } from "node:os";
import { startTimeOf } from "../procfs.ts";
import { DESCRIPTORS, type Launcher, spawnShell } from "./launcher.ts";
import { LineReader } from "./line-reader.ts";
import type { LauncherKind } from "./plan.ts";
import { shellArgv } from "./programs.ts";
import { LAUNCHER_SCRIPT } from "./scripts.generated.ts";

/**
 * Starts a launcher as a direct child of Node, where no keeper can run, as on macOS, which lacks /proc and `setsid`.
 * Its pipes are sockets. That works on macOS, where opening /dev/stdout duplicates the descriptor.
 */
export async function startDirectLauncher(kind: LauncherKind): Promise<Launcher> {
  const child = await spawnShell([...shellArgv(kind.shell), "-s"], kind, Object.keys(DESCRIPTORS).length);
  const socket = (descriptor: number): Socket => (child.stdio as unknown as Socket[]).at(descriptor) as Socket;
  const lines = new LineReader(socket(1));
  const unusedDescriptors = new Set<number>(Object.values(DESCRIPTORS));
  const exitCode = new Promise<number | undefined>((resolve) =>
    child.on("exit", (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? undefined))),
  );
  return {
    pid: child.pid as number,
    startTime: startTimeOf(child.pid as number),
    takePipe(name) {
      unusedDescriptors.delete(DESCRIPTORS[name]);
      return Promise.resolve(socket(DESCRIPTORS[name]));
    },
    run(request) {
      for (const descriptor of unusedDescriptors) socket(descriptor).destroy();
      socket(0).end(Buffer.concat([Buffer.from(LAUNCHER_SCRIPT), request]));
      return lines.next();
    },
    exitCode: () => exitCode,
    discard() {
      for (const descriptor of [0, 1, ...unusedDescriptors]) socket(descriptor).destroy();
      child.unref();
    },
  };
}
