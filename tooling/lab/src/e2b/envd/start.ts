import type { Launch, TerminalSize } from "../guest.ts";
import { type Call, pathOf } from "./call.ts";
import { RpcError, soleMessage, timeoutMsOf } from "./connect.ts";
import { reasonOf } from "./disk.ts";
import { streamEvents } from "./event-stream.ts";
import { Process, type ProcessConfig } from "./process.ts";

interface StartRequest {
  process?: ProcessConfig;
  pty?: { size?: TerminalSize };
  tag?: string;
  stdin?: boolean;
}

const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** As in envd, a command is run through `sh` and `nice`. So a missing program still starts, and exits with 127. */
const WRAPPER = ["/bin/sh", "-c", 'exec /usr/bin/nice -n 0 "$@"', "--"];

export async function start(call: Call): Promise<void> {
  const { envd, exchange } = call;
  const timeoutMs = timeoutMsOf(exchange);
  const { process: config = {}, pty, tag, stdin = true } = (await soleMessage(exchange)) as StartRequest;
  const process = await launch(call, config, stdin, pty && { ...pty.size });
  envd.processes.add({ process, config, tag });
  streamEvents(exchange, process, timeoutMs);
  if (!timeoutMs) return;
  // The request's timeout also kills the process, even after the client has disconnected.
  const deadline = setTimeout(() => void process.signal("KILL"), timeoutMs);
  void process.ended.then(() => clearTimeout(deadline));
}

async function launch(
  call: Call,
  config: ProcessConfig,
  stdin: boolean,
  terminal: TerminalSize | undefined,
): Promise<Process> {
  const { guest, disk } = call.envd;
  const user = call.user();
  const cwd = pathOf(call, config.cwd);
  const command = [config.cmd ?? "", ...(config.args ?? [])];
  const login = { PATH, HOME: user.home, USER: user.name, LOGNAME: user.name };
  const variables = { ...login, ...call.envd.variables, ...config.envs };
  const plan: Launch = { argv: [...WRAPPER, ...command], variables, cwd, user, stdin, terminal };
  try {
    if (disk.stat(cwd) !== undefined) return new Process(guest, await guest.launch(plan), terminal !== undefined);
  } catch (error) {
    const reason = `fork/exec /bin/sh: ${reasonOf(error)}`;
    throw new RpcError("invalid_argument", `error starting process '${command.join(" ")}': ${reason}`);
  }
  throw new RpcError("invalid_argument", `cwd '${cwd}' does not exist`);
}
