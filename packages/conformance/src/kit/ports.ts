import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import type { ForwardedPort, ForwardPortOptions } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import { startJob } from "./background.ts";
import { Skip } from "./context.ts";
import { eventually, must } from "./expect.ts";
import type { Fixture } from "./fixture.ts";

/** Below the range of ephemeral ports, so the kernel does not assign a port between our check and our use of it. */
const PORT_RANGE = [20_000, 32_000] as const;
const ATTEMPTS = 20;

/** A TCP server in perl. `alarm` ends it after 100 s, in case a broken env fails to kill it. */
const PERL_LISTENER = `use Socket; alarm 100; $SIG{CHLD} = "IGNORE";
socket(S, AF_INET, SOCK_STREAM, 0) && bind(S, pack_sockaddr_in($ARGV[0], INADDR_LOOPBACK)) && listen(S, 128) or die $!;
for (;;) { accept(C, S) or next; if (fork) { close C; next } $SIG{CHLD} = "DEFAULT"; open STDIN, "<&C"; open STDOUT, ">&C"; exec "sh", "serve" }`;

/** Servers that run `sh serve` for each connection, each with a command that tests whether the target can run it. */
const LISTENERS: readonly (readonly [test: string, listen: (port: number) => string])[] = [
  ["perl -MSocket -e 1", (port) => `perl -e ${quote(PERL_LISTENER)} ${port}`],
  ["nc --help 2>&1 | grep -q '^-L'", (port) => `nc -s 127.0.0.1 -p ${port} -L sh serve`],
  ["nc --help 2>&1 | grep -q 'use -ll'", (port) => `nc -ll -p ${port} 127.0.0.1 -e sh serve`],
];

/** A free port on the target's loopback interface, on which a case can start a server. */
interface TargetPort {
  number: number;
  /** Starts a server that runs this shell text for each connection, in the case's folder, and waits until it listens. */
  serve: (text: string) => Promise<void>;
  forward: (options?: ForwardPortOptions) => Promise<ForwardedPort>;
}

/** Finds a free port on the target. Skips the case if the env cannot forward ports or no server can run there. */
export async function reservePort(ctx: Fixture): Promise<TargetPort> {
  const { env, sh, succeeds } = ctx;
  if (!env.supports("ports")) throw new Skip("The env does not support ports.");
  const listen = await findListener(ctx);
  const number = await findPort(async (port) => !(await succeeds(hasSocket(port, ""))));
  return {
    number,
    async serve(text) {
      await sh("cat >serve", { stdin: text });
      await startJob(ctx, listen(number));
      await eventually("The case's server did not start.", () => succeeds(hasSocket(number, "[0:]* 0A ")));
    },
    forward: (options) => must(env.forwardPort(number, options)),
  };
}

/** Starts a server as {@link TargetPort.serve} does, and forwards its port. */
export async function serveAndForward(ctx: Fixture, script: string): Promise<ForwardedPort> {
  const port = await reservePort(ctx);
  await port.serve(script);
  return port.forward();
}

async function findListener({ succeeds }: Fixture): Promise<(port: number) => string> {
  if (await succeeds("cat /proc/net/tcp >/dev/null")) {
    for (const [test, listen] of LISTENERS) if (await succeeds(test)) return listen;
  }
  throw new Skip("The suite's server needs /proc/net/tcp, and perl or the nc of toybox or Debian's BusyBox.");
}

/** A command that succeeds if a socket has this local port, and `rest` matches the next fields. State 0A is LISTEN. */
function hasSocket(port: number, rest: string): string {
  return `cat /proc/net/tcp /proc/net/tcp6 | grep -i '^ *[0-9]*: [0-9a-f]*:${port.toString(16)} ${rest}' >/dev/null`;
}

async function findPort(isFree: (port: number) => Promise<boolean>): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = randomInt(...PORT_RANGE);
    if (await isFree(port)) return port;
  }
  return assert.fail("No port is free.");
}

export function findLocalPort(): Promise<number> {
  return findPort(isLocalPortFree);
}

export async function isLocalPortFree(port: number): Promise<boolean> {
  const server = createServer().listen({ host: "127.0.0.1", port, exclusive: true });
  try {
    await once(server, "listening");
  } catch {
    return false;
  }
  await once(server.close(), "close");
  return true;
}

/** Opens a connection that allows half-close, and destroys it when the case ends. Errors surface when it is read. */
export function dial({ host, port }: ForwardedPort, ended: AbortSignal): Socket {
  const socket = connect({ host, port, allowHalfOpen: true }).on("error", () => {});
  ended.addEventListener("abort", () => socket.destroy());
  return socket;
}

/** Asserts that this text arrives next, and leaves the connection open. */
export async function receives(socket: Socket, expected: string): Promise<void> {
  let received = "";
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    received += String(chunk);
    if (received.length >= expected.length) break;
  }
  assert.equal(received, expected);
}

/** Asserts that the connection is reset. After a clean close, a client could mistake a partial response for a whole. */
export async function assertReset(socket: Socket): Promise<void> {
  await assert.rejects(buffer(socket), { code: "ECONNRESET" });
}
