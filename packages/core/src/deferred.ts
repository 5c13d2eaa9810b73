export interface Deferred<T> {
  promise: Promise<T>;
  resolve: (value: T) => void;
  reject: (error: unknown) => void;
}

/** Like `Promise.withResolvers`, which Node 20 lacks. A rejection that nobody awaits does not crash the process. */
export function deferred<T = void>(): Deferred<T> {
  let settlers!: Omit<Deferred<T>, "promise">;
  const promise = new Promise<T>((resolve, reject) => (settlers = { resolve, reject }));
  promise.catch(() => {});
  return { promise, ...settlers };
}
