import { MAX_TIMER_MS } from "@execenv/core/adapter";

const MAX_SILENT_BEATS = 3;

/** Sends one ping, on the connection that `preparePing` opened for it. */
type Ping = () => Promise<void>;

/**
 * Detects a connection that has gone silent, and returns a function that stops the checks. adb has no keep-alive, and
 * its server keeps listing a device that is unreachable. Each ping uses a connection that has been idle for one
 * interval, so that a fault which breaks the open channels but lets new connections through breaks the ping too.
 */
export function startHeartbeat(
  intervalMs: number,
  preparePing: (lifetime: AbortSignal) => Ping,
  onSilence: (since: number, silentMs: number) => void,
): () => void {
  function prepare(): { ping: Ping; lifetime: AbortController } {
    const lifetime = new AbortController();
    return { ping: preparePing(lifetime.signal), lifetime };
  }
  let next = prepare();
  let unanswered: { lifetime: AbortController; since: number; beats: number } | undefined;

  function send(): void {
    const { ping, lifetime } = next;
    next = prepare();
    unanswered = { lifetime, since: performance.now(), beats: 0 };
    void ping().then(() => {
      if (!lifetime.signal.aborted) unanswered = undefined;
      lifetime.abort();
    });
  }
  function closeConnections(): void {
    for (const attempt of [next, unanswered]) attempt?.lifetime.abort();
    unanswered = undefined;
  }
  // Ticks are counted instead of elapsed time, so that a blocked event loop counts as one missed interval at most.
  function beat(): void {
    if (!unanswered) return send();
    if (++unanswered.beats < MAX_SILENT_BEATS) return;
    const { since } = unanswered;
    closeConnections();
    next = prepare();
    onSilence(since, MAX_SILENT_BEATS * intervalMs);
  }
  const timer = setInterval(beat, Math.min(intervalMs, MAX_TIMER_MS)).unref();
  return () => {
    clearInterval(timer);
    closeConnections();
  };
}
