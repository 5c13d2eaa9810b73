/** Wraps `task` so that calls made while it is running get that run's promise instead of starting another run. */
export function shareInFlight<T>(task: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  return () => (running ??= task().finally(() => (running = undefined)));
}
