import type { Socket } from "node:net";
import type { Duplex } from "node:stream";

/**
 * Joins a local connection to one on the target. Each direction ends by itself, at the pace of its reader. A failure
 * on the far side is a reset on this one, so that no client takes a part of an answer for the whole.
 */
export function splice(
  local: Socket,
  dial: (cut: AbortSignal) => Promise<Duplex>,
  report: (thrown: unknown) => void,
): { cut: () => void; over: Promise<void> } {
  const cutting = new AbortController();
  let remote: Duplex | undefined;
  const cut = (): void => {
    cutting.abort();
    // A socket that is shutting down refuses a reset, and stays open.
    if (local.writableEnded) local.destroy();
    else if (!local.destroyed) local.resetAndDestroy();
    remote?.destroy();
  };
  const fail = (thrown: unknown): void => {
    if (!cutting.signal.aborted) report(thrown);
    cut();
  };
  local.on("error", cut);

  async function join(): Promise<void> {
    const far = (remote = await dial(cutting.signal));
    const farClosed = closeOf(far.on("error", fail));
    if (cutting.signal.aborted) cut();
    else local.pipe(far).pipe(local);
    await farClosed;
    if (far.readableEnded) local.destroySoon();
    else cut();
  }

  return { cut, over: Promise.all([closeOf(local), join().catch(fail)]).then(() => {}) };
}

function closeOf(stream: Duplex): Promise<void> {
  return new Promise((resolve) => (stream.closed ? resolve() : stream.on("close", () => resolve())));
}
