import { type ChildProcess, fork, type Serializable } from "node:child_process";

/** Starts a script of `processes/`, sends it a request, and gives its reply. It ends when it is disconnected. */
export function ask<Reply>(script: string, request: Serializable): { child: ChildProcess; reply: Promise<Reply> } {
  const built = new URL(`../dist/processes/${script}.js`, import.meta.url);
  // Keys travel in the request, so they are in no process list.
  const child = fork(built, { stdio: ["ignore", 2, 2, "ipc"] });
  return { child, reply: askAgain(child, request) };
}

/** Like `ask`, but kills the process after its reply. */
export function askOnce<Reply>(script: string, request: Serializable): Promise<Reply> {
  const { child, reply } = ask<Reply>(script, request);
  return reply.finally(() => child.kill());
}

/** Sends a request to a process that has answered all earlier ones. */
export function askAgain<Reply>(child: ChildProcess, request: Serializable): Promise<Reply> {
  return new Promise<Reply>((resolve, reject) => {
    const onExit = (code: unknown, signal: unknown) =>
      reject(new Error(`${child.spawnargs.at(-1)} ended (${String(signal ?? code)}) with no reply.`));
    child.once("error", reject).once("exit", onExit);
    child.once("message", (message) => {
      child.off("error", reject).off("exit", onExit);
      resolve(message as Reply);
    });
    child.send(request);
  });
}

/** In a child process, replies to each request that `ask` or `askAgain` sends. */
export function answer<Request, Reply>(handle: (request: Request) => Promise<Reply>): void {
  process.once("disconnect", () => process.exit());
  process.on("message", (request) => void handle(request as Request).then((reply) => process.send?.(reply)));
}
