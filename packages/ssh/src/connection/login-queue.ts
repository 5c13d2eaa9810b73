import { untilAborted } from "@execenv/core/adapter";

/** Dropbear drops the sixth login in progress from one address, and OpenSSH starts to drop them at the eleventh. */
const LOGINS_AT_ONCE = 4;

/** The logins of this whole process that run or wait, by server, in order of arrival. */
const queues = new Map<string, (() => void)[]>();

/** Runs `login` once few enough others to the same server are in progress. */
export async function inTurn<T>(server: string, abortSignal: AbortSignal, login: () => Promise<T>): Promise<T> {
  const queue = queues.get(server) ?? [];
  queues.set(server, queue);
  let admit = (): void => {};
  const admitted = new Promise<void>((resolve) => (admit = resolve));
  if (queue.push(admit) <= LOGINS_AT_ONCE) admit();
  try {
    await untilAborted(admitted, abortSignal);
    return await login();
  } finally {
    queue.splice(queue.indexOf(admit), 1);
    queue[LOGINS_AT_ONCE - 1]?.();
    if (queue.length === 0) queues.delete(server);
  }
}
