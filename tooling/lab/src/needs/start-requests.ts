// A shared back end must live as long as the whole test run, so a test file's process asks vitest's main process to start it.
import { execFileSync } from "node:child_process";
import { createServer, type Server } from "node:net";
import { helperScript } from "../folders.ts";
import { listenOnFreePort } from "../network/loopback.ts";

const PORT = "EXECENV_LAB_START_PORT";

/** Serves {@link requestStart} for the processes that start from now on. `start` gives the reason if it fails. */
export async function serveStartRequests(start: (backEnd: string) => Promise<string | undefined>): Promise<Server> {
  const server = createServer((socket) => {
    socket.on("error", () => {});
    socket.once("data", (name) => void start(name.toString()).then((failure = "") => socket.end(failure)));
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
