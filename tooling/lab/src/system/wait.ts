import { setTimeout as sleep } from "node:timers/promises";

export async function waitUntil(what: string, done: () => boolean | Promise<boolean>, limitMs = 60_000): Promise<void> {
  const deadline = performance.now() + limitMs;
  while (!(await done())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what} after ${limitMs / 1000} s.`);
    await sleep(10);
  }
}
