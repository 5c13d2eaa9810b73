import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { untilAborted } from "../abort.ts";
import { errorCode } from "../connect-failures.ts";
import type { ForwardedPort, ForwardPortOptions } from "../contract/execution-env.ts";
import { EnvError, messageOf } from "../errors.ts";
import type { LifeCycle } from "../life-cycle/life-cycle.ts";
import { notSupported } from "../not-supported.ts";
import { checkArgument, checkCallOptions } from "../options/check.ts";
import { rules } from "../options/rules.ts";
import { printable } from "../show.ts";
import { sharesLoopback } from "./shared-loopback.ts";
import { splice } from "./splice.ts";

const LOOPBACK = "127.0.0.1";
const MAX_PORT = 65_535;

/** `ExecutionEnv.forwardPort`. */
export async function forwardPort(
  life: LifeCycle,
  port: number,
  options: ForwardPortOptions = {},
): Promise<ForwardedPort> {
  checkArgument("port", port, rules.integer(1, MAX_PORT));
  checkCallOptions(options, { localPort: rules.integer(0, MAX_PORT) });
  const { localPort = 0, abortSignal } = options;
  const { ports } = (await life.connect(abortSignal)).backend;
  if (!ports?.dial) throw notSupported("forwarded ports", ports?.remedy);
  if (
    localPort === port &&
    (ports.sharesLoopback ?? (await untilAborted(sharesLoopback(ports.dial.bind(ports)), abortSignal)))
  ) {
    const message = `Port ${port} of this machine cannot lead to itself. Connect to it directly, or choose another localPort.`;
    throw new EnvError("invalid", message, { reason: "port_in_use" });
  }

  const open = new Set<() => void>();
  const dial = async (cut: AbortSignal): Promise<Duplex> => {
    await life.connect(cut);
    return ports.dial(port, cut);
  };
  const report = (thrown: unknown): void => {
    life.notice(thrown);
    life.logger.warn(`A connection to the target's port ${port} failed: ${printable(messageOf(thrown))}`);
  };
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (local: Socket) => {
    const { cut, over } = splice(local, dial, report);
    open.add(cut);
    void over.then(() => open.delete(cut));
  });
  let listening = await listen(server, localPort);
  // A target that shares our loopback would lead each connection back here, without end.
  while (listening === port && localPort === 0) {
    await once(server.close(), "close");
    listening = await listen(server, 0);
  }
  server.on("error", report);

  const closed = new Promise<void>((resolve) => server.on("close", resolve));
  let endedBy: EnvError | undefined;
  const close = (error?: EnvError): Promise<void> => {
    endedBy = error;
    server.close();
    for (const cut of open) cut();
    return closed;
  };
  const cancel = life.endAtDestroy(close);
  void closed.then(cancel);
  if (endedBy) throw endedBy;
  return { host: LOOPBACK, port: listening, close: () => close() };
}

async function listen(server: Server, port: number): Promise<number> {
  try {
    // Exclusive, or the workers of a cluster would share one port among their envs.
    await once(server.listen({ host: LOOPBACK, port, exclusive: true }), "listening");
    return (server.address() as AddressInfo).port;
  } catch (cause) {
    const code = errorCode(cause);
    const problem = `Cannot listen on ${LOOPBACK}:${port} (${code || messageOf(cause)}).`;
    if (code !== "EADDRINUSE" && code !== "EACCES") throw new EnvError("unknown", problem, { cause });
    const message = `${problem} Choose another localPort, or leave it out to get a free one.`;
    throw new EnvError("invalid", message, { cause, reason: code === "EACCES" ? "port_denied" : "port_in_use" });
  }
}
