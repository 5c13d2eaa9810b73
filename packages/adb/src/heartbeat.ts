import { MAX_TIMER_MS } from "@execenv/core/adapter";

const MAX_SILENT_BEATS = 3;

/** Asks for a sign of life, on a connection that was opened when this was made. */
type Ping = () => Promise<void>;

/**
 * Finds out when a link has fallen silent. adb has no pings, and its server keeps listing a device that is out of reach.
 * Each ping's connection has rested for a beat, so what strands the channels strands it too, even if new ones work.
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
  // Counted, not timed, so that a blocked event loop costs one beat at most.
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
