import { type ChildProcess, fork, type Serializable } from "node:child_process";

/** Starts a script of `processes/`, sends it one request, and gives its one reply. It ends when it is disconnected. */
export function ask<Reply>(script: string, request: Serializable): { child: ChildProcess; reply: Promise<Reply> } {
  // Keys travel in the request, so they are in no process list.
  const child = fork(new URL(`processes/${script}.js`, import.meta.url), { stdio: ["ignore", 2, 2, "ipc"] });
  const reply = new Promise<Reply>((resolve, reject) => {
    child.once("message", (message) => resolve(message as Reply));
    child.once("error", reject);
    child.once("exit", (code, signal) =>
      reject(new Error(`The ${script} process ended (${signal ?? code}) with no reply.`)),
    );
  });
  child.send(request);
  return { child, reply };
}

/** The other side of `ask`. */
export function answer<Request, Reply>(handle: (request: Request) => Promise<Reply>): void {
  process.once("disconnect", () => process.exit());
  process.once("message", (request) => void handle(request as Request).then((reply) => process.send?.(reply)));
}
