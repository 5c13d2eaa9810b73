import type { TerminalSize } from "../guest.ts";
import type { Call } from "./call.ts";
import { endStream, messagesOf, RpcError, sendMessage, soleMessage, timeoutMsOf } from "./connect.ts";
import { streamEvents } from "./event-stream.ts";
import type { Process } from "./process.ts";
import type { Selector } from "./process-table.ts";

/** A request that names a process by its pid or tag. */
interface ProcessRequest {
  process?: Selector;
}

/** Input for a process, in base64. */
interface Input {
  stdin?: string;
  pty?: string;
}

interface InputEvent {
  start?: ProcessRequest;
  data?: { input?: Input };
  keepalive?: object;
}

const SIGNALS: Record<string, "TERM" | "KILL"> = {
  SIGNAL_SIGTERM: "TERM",
  15: "TERM",
  SIGNAL_SIGKILL: "KILL",
  9: "KILL",
};
const NO_TERMINAL = "tty not assigned to process";

export function list({ envd }: Call): object {
  const processes = envd.processes.live().map(({ process, config, tag }) => ({ config, pid: process.pid, tag }));
  return processes.length > 0 ? { processes } : {};
}

export async function connect({ envd, exchange }: Call): Promise<void> {
  const request = (await soleMessage(exchange)) as ProcessRequest;
  streamEvents(exchange, envd.processes.getEvenIfEnded(request.process), timeoutMsOf(exchange));
}

export async function sendInput({ envd }: Call, request: ProcessRequest & { input?: Input }): Promise<object> {
  await deliver(envd.processes.get(request.process), request.input);
  return {};
}

/** Writes a stream of input to a process. The process's stdin stays open when the stream ends. */
export async function streamInput({ envd, exchange }: Call): Promise<void> {
  let process: Process | undefined;
  for await (const { start, data, keepalive } of messagesOf(exchange) as AsyncIterable<InputEvent>) {
    if (start) process = envd.processes.get(start.process);
    else if (data && process) await deliver(process, data.input);
    else if (!keepalive) throw new RpcError("unimplemented", "invalid event type");
  }
  sendMessage(exchange, "{}");
  endStream(exchange);
}

function deliver(process: Process, { stdin, pty }: Input = {}): Promise<void> {
  const bytes = process.hasTerminal ? pty : stdin;
  if (bytes !== undefined) return process.write(Buffer.from(bytes, "base64"));
  if (stdin !== undefined) throw new RpcError("internal", "error writing to stdin: tty assigned to process");
  if (pty !== undefined) throw new RpcError("internal", `error writing to tty: ${NO_TERMINAL}`);
  throw new RpcError("unimplemented", "invalid input type <nil>");
}

export async function closeStdin({ envd }: Call, request: ProcessRequest): Promise<object> {
  const process = envd.processes.get(request.process);
  if (process.hasTerminal) throw new RpcError("unknown", "error closing stdin: cannot close stdin for PTY process");
  await process.closeStdin();
  return {};
}

export async function sendSignal(
  { envd }: Call,
  request: ProcessRequest & { signal?: string | number },
): Promise<object> {
  const process = envd.processes.get(request.process);
  const { signal = "SIGNAL_UNSPECIFIED" } = request;
  const name = SIGNALS[signal];
  if (name === undefined) throw new RpcError("unimplemented", `invalid signal: ${signal}`);
  await process.signal(name);
  return {};
}

export async function update(
  { envd }: Call,
  request: ProcessRequest & { pty?: { size?: TerminalSize } },
): Promise<object> {
  const process = envd.processes.get(request.process);
  if (request.pty === undefined) return {};
  if (!process.hasTerminal) throw new RpcError("internal", `error resizing tty: ${NO_TERMINAL}`);
  await process.resize({ ...request.pty.size });
  return {};
}
