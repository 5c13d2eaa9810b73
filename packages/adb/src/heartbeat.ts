import { MAX_TIMER_MS } from "@execenv/core/adapter";

const MAX_SILENT_BEATS = 3;

/** Finds out when a link has fallen silent. adb has no pings, and its server keeps listing a device that is out of reach. */
export function startHeartbeat(
  intervalMs: number,
  ping: (abortSignal: AbortSignal) => Promise<void>,
  onSilence: (silentMs: number) => void,
): () => void {
  /** Each beat sends a ping, since an earlier one may be on a connection that no longer leads anywhere. */
  let unanswered: AbortController[] = [];
  function forget(): void {
    for (const attempt of unanswered) attempt.abort();
    unanswered = [];
  }
  // Counted, not timed, so that a blocked event loop costs one beat at most.
  function beat(): void {
    if (unanswered.length === MAX_SILENT_BEATS) {
      forget();
      return onSilence(MAX_SILENT_BEATS * intervalMs);
    }
    const attempt = new AbortController();
    unanswered.push(attempt);
    void ping(attempt.signal).then(() => attempt.signal.aborted || forget());
  }
  const timer = setInterval(beat, Math.min(intervalMs, MAX_TIMER_MS)).unref();
  return () => {
    clearInterval(timer);
    forget();
  };
}
