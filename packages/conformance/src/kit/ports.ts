import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import type { ForwardedPort, ForwardPortOptions } from "@execenv/core";
import { startJob } from "./background.ts";
import { Skip } from "./context.ts";
import { eventually, must } from "./expect.ts";
import { quote } from "./shell-text.ts";
import type { Site } from "./site.ts";

/** Below those that a system gives out by itself, so one that is free stays free. */
const QUIET_PORTS = [20_000, 32_000] as const;
const ATTEMPTS = 20;

/** Ends by itself under a broken env. */
const PERL_LISTENER = `use Socket; alarm 100; $SIG{CHLD} = "IGNORE";
socket(S, AF_INET, SOCK_STREAM, 0) && bind(S, pack_sockaddr_in($ARGV[0], INADDR_LOOPBACK)) && listen(S, 128) or die $!;
for (;;) { accept(C, S) or next; if (fork) { close C; next } $SIG{CHLD} = "DEFAULT"; open STDIN, "<&C"; open STDOUT, ">&C"; exec "sh", "serve" }`;

/** Commands that run `sh serve` for each connection to a port, each after a test of whether the target has it. */
const LISTENERS: readonly (readonly [test: string, listen: (port: number) => string])[] = [
  ["perl -MSocket -e 1", (port) => `perl -e ${quote(PERL_LISTENER)} ${port}`],
  ["nc --help 2>&1 | grep -q '^-L'", (port) => `nc -s 127.0.0.1 -p ${port} -L sh serve`],
  ["nc --help 2>&1 | grep -q 'use -ll'", (port) => `nc -ll -p ${port} 127.0.0.1 -e sh serve`],
];

/** A port that a case has found free on the target's loopback, and may put a server on. */
interface TargetPort {
  number: number;
  /** Starts a server that runs this shell text for each connection, in the case's folder, and waits until it listens. */
  serve: (text: string) => Promise<void>;
  forward: (options?: ForwardPortOptions) => Promise<ForwardedPort>;
}

/** It skips the case where nothing can be forwarded, or nothing can listen. */
export async function reservePort(site: Site): Promise<TargetPort> {
  const { env, sh, succeeds } = site;
  if (!env.supports("ports")) throw new Skip("The env does not support ports.");
  const listen = await findListener(site);
  const number = await findPort(async (port) => !(await succeeds(hasSocket(port, ""))));
  return {
    number,
    async serve(text) {
      await sh("cat >serve", { stdin: text });
      await startJob(site, listen(number));
      await eventually("The case's server did not start.", () => succeeds(hasSocket(number, "[0:]* 0A ")));
    },
    forward: (options) => must(env.forwardPort(number, options)),
  };
}

/** Starts a server as {@link TargetPort.serve} does, and forwards its port. */
export async function forwardTo(site: Site, text: string): Promise<ForwardedPort> {
  const port = await reservePort(site);
  await port.serve(text);
  return port.forward();
}

async function findListener({ succeeds }: Site): Promise<(port: number) => string> {
  if (await succeeds("cat /proc/net/tcp >/dev/null")) {
    for (const [test, listen] of LISTENERS) if (await succeeds(test)) return listen;
  }
  throw new Skip("The suite's server needs /proc/net/tcp, and perl or the nc of toybox or Debian's BusyBox.");
}

function hasSocket(port: number, rest: string): string {
  return `cat /proc/net/tcp /proc/net/tcp6 | grep -i '^ *[0-9]*: [0-9a-f]*:${port.toString(16)} ${rest}' >/dev/null`;
}

async function findPort(isFree: (port: number) => Promise<boolean>): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = randomInt(...QUIET_PORTS);
    if (await isFree(port)) return port;
  }
  return assert.fail("No port is free.");
}

export function findLocalPort(): Promise<number> {
  return findPort(isFreeHere);
}

export async function isFreeHere(port: number): Promise<boolean> {
  const server = createServer().listen({ host: "127.0.0.1", port, exclusive: true });
  try {
    await once(server, "listening");
  } catch {
    return false;
  }
  await once(server.close(), "close");
  return true;
}

/** A connection that closes each direction by itself, and ends with the case. Reading it shows any failure. */
export function dial({ host, port }: ForwardedPort, ended: AbortSignal): Socket {
  const socket = connect({ host, port, allowHalfOpen: true }).on("error", () => {});
  ended.addEventListener("abort", () => socket.destroy());
  return socket;
}

/** Waits for this text, and leaves the connection open. */
export async function hears(socket: Socket, expected: string): Promise<void> {
  let heard = "";
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    heard += String(chunk);
    if (heard.length >= expected.length) break;
  }
  assert.equal(heard, expected);
}

/** A clean end would let a client take a part of an answer for the whole. */
export async function isReset(socket: Socket): Promise<void> {
  await assert.rejects(buffer(socket), { code: "ECONNRESET" });
}
