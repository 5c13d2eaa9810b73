import type { Socket } from "node:net";
import type { Duplex } from "node:stream";

/**
 * Pipes a local connection to and from one on the target, with half-close and back-pressure. If the remote side fails,
 * the local one is reset and not closed cleanly, so that no client mistakes a truncated response for a complete one.
 */
export function splice(
  local: Socket,
  dial: (signal: AbortSignal) => Promise<Duplex>,
  report: (thrown: unknown) => void,
): { disconnect: () => void; ended: Promise<void> } {
  const controller = new AbortController();
  let remote: Duplex | undefined;
  const disconnect = (): void => {
    controller.abort();
    // `resetAndDestroy` fails on a socket that has begun to close, and would leave it open.
    if (local.writableEnded) local.destroy();
    else if (!local.destroyed) local.resetAndDestroy();
    remote?.destroy();
  };
  const fail = (thrown: unknown): void => {
    if (!controller.signal.aborted) report(thrown);
    disconnect();
  };
  local.on("error", disconnect);

  async function join(): Promise<void> {
    const stream = (remote = await dial(controller.signal));
    const remoteClosed = closeOf(stream.on("error", fail));
    if (controller.signal.aborted) disconnect();
    else local.pipe(stream).pipe(local);
    await remoteClosed;
    if (stream.readableEnded) local.destroySoon();
    else disconnect();
  }

  return { disconnect, ended: Promise.all([closeOf(local), join().catch(fail)]).then(() => {}) };
}

function closeOf(stream: Duplex): Promise<void> {
  return new Promise((resolve) => (stream.closed ? resolve() : stream.on("close", () => resolve())));
}
