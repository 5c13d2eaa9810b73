import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { constants } from "node:os";
import type { Duplex, Writable } from "node:stream";
import { framesOf } from "./frames.ts";
import { type DeviceSettings, launch } from "./launch.ts";

const ID = { stdin: 0, stdout: 1, stderr: 2, exit: 3, closeStdin: 4, resize: 5 } as const;
const HEADER_BYTES = 5;
const CANNOT_START = 126;

/** Returns the handler for a request such as `shell,v2,raw:ls`, or `undefined` if the device has no such service. */
export function findService(device: DeviceSettings, request: string): ((stream: Duplex) => void) | undefined {
  const [, list, command = ""] = /^shell([^:]*):(.*)$/s.exec(request) ?? [];
  if (list === undefined || (device.shellV2 === false && list !== "")) return undefined;
  const flags = list.split(",");
  const wantsTerminal = flags.includes("pty") || (command === "" && !flags.includes("raw"));
  const term = flags.findLast((flag) => flag.startsWith("TERM="))?.slice("TERM=".length) ?? "dumb";
  if (flags.includes("v2")) return (stream) => void serveFramed(stream, launch(device, command, term, wantsTerminal));
  return (stream) => serveUnframed(stream, launch(device, `exec 2>&1; ${command}`, term, wantsTerminal));
}

function serveUnframed(stream: Duplex, child: ChildProcess): void {
  const socket = (child.on("error", () => {}).stdout as Socket).on("error", () => {});
  stream.pipe(socket).pipe(stream);
  stream.on("close", () => hangUp(child));
}

async function serveFramed(stream: Duplex, child: ChildProcess): Promise<void> {
  const status = new Promise<number>((resolve) => {
    child.on("error", () => resolve(CANNOT_START));
    child.on("exit", (code, signal) => resolve(signal ? 128 + constants.signals[signal] : Number(code)));
  });
  const [socket, stderr] = [child.stdout, child.stderr] as [Socket, Socket];
  const onClose = (): void => hangUp(child);
  stream.on("close", onClose);
  const sizes = (child.stdio[3] as Socket | null)?.on("error", () => {});
  passInput(stream, socket, sizes).catch(() => {});
  await Promise.allSettled([passOutput(socket, ID.stdout, stream), passOutput(stderr, ID.stderr, stream)]);
  // From here on adbd only waits for the process, whatever becomes of the stream.
  stream.off("close", onClose);
  stream.end(frame(ID.exit, Buffer.of(await status)));
}

/** Sends SIGHUP to the shell only. Its children notice the disconnect only if they read or write its streams. */
function hangUp(child: ChildProcess): void {
  child.kill("SIGHUP");
  child.stdout?.destroy();
  child.stderr?.destroy();
}

/** Passes the client's frames to the process, in order. While stdin is full, end of input and resizes are delayed too. */
async function passInput(stream: Duplex, stdin: Socket, sizes: Socket | undefined): Promise<void> {
  for await (const { header, body } of framesOf(stream, HEADER_BYTES, (bytes) => bytes.readUInt32LE(1))) {
    if (header[0] === ID.stdin) await new Promise((resolve) => stdin.write(body, resolve));
    if (header[0] === ID.closeStdin && !sizes) stdin.end();
    if (header[0] === ID.resize && sizes) await resize(sizes, body.toString());
  }
}

async function resize(sizes: Socket, text: string): Promise<void> {
  const [, rows, cols] = /^(\d+)x(\d+),\d+x\d+/.exec(text) ?? [];
  if (rows === undefined) return;
  sizes.write(`${rows} ${cols}\n`);
  await once(sizes, "data");
}

async function passOutput(source: Socket, id: number, stream: Writable): Promise<void> {
  source.on("error", () => {});
  for await (const chunk of source) {
    await new Promise<unknown>((resolve) => stream.write(frame(id, chunk as Buffer), resolve) && resolve(undefined));
  }
}

function frame(id: number, body: Buffer): Buffer {
  const header = Buffer.alloc(HEADER_BYTES, id);
  header.writeUInt32LE(body.length, 1);
  return Buffer.concat([header, body]);
}
