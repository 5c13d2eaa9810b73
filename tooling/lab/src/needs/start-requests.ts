// A shared back end must outlive a test file's process, so that process asks vitest's main process to start it.
import { execFileSync } from "node:child_process";
import { createServer, type Server } from "node:net";
import { helperScript } from "../folders.ts";
import { listenOnFreePort } from "../network/loopback.ts";

const PORT = "EXECENV_LAB_START_PORT";

/** Serves {@link requestStart} for the processes that start from now on. `start` returns or throws its error. */
export async function serveStartRequests(start: (backEnd: string) => Promise<Error | undefined>): Promise<Server> {
  const server = createServer((socket) => {
    socket.on("error", () => {});
    const reply = (failure: Error | undefined) => socket.end(failure?.message ?? "");
    socket.once("data", (name) => void start(name.toString()).then(reply, reply));
  });
  process.env[PORT] = String(await listenOnFreePort(server));
  return server.unref();
}

/**
 * Blocks until the test run has started the back end, and returns the reason if that failed. It is synchronous because
 * test files also declare needs while vitest collects their tests. Outside a test run it starts nothing.
 */
export function requestStart(backEnd: string): string | undefined {
  const port = process.env[PORT];
  if (port === undefined) return undefined;
  const args = [helperScript("request-start"), port, backEnd];
  return execFileSync(process.execPath, args, { encoding: "utf8", env: {} }) || undefined;
}
