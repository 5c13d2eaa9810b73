import { Sandbox } from "e2b";

export const optionsOf = ({ apiKey, apiUrl, sandboxUrl }) => ({ apiKey, apiUrl, sandboxUrl });

/** Creates a sandbox that goes with the test. */
export async function sandboxFor(context, server, { template = "base", ...options } = {}) {
  const sandbox = await Sandbox.create(template, { ...optionsOf(server), ...options });
  context.onTestFinished(() => sandbox.kill());
  return sandbox;
}

/** A request to the API as it is, where the SDK would retry it or has no method. */
export function api({ apiKey, apiUrl }, method, path, body?) {
  return fetch(apiUrl + path, { method, headers: { "x-api-key": apiKey }, body: body && JSON.stringify(body) });
}

export async function output(sandbox, command, options = {}) {
  return (await sandbox.commands.run(command, options)).stdout;
}

export const byPid = (pid) => ({ process: { selector: { case: "pid", value: pid } } });

/** Starts a script through the SDK's own Connect client, whose events are envd's, unchanged. */
export async function start(sandbox, script, { tag, ...options } = {}) {
  const leaving = new AbortController();
  const request = { process: { cmd: "bash", args: ["-c", script] }, tag };
  const stream = sandbox.commands.rpc.start(request, { signal: leaving.signal, ...options })[Symbol.asyncIterator]();
  const next = async () => (await stream.next()).value.event.event;
  const { pid } = (await next()).value;
  return {
    pid,
    next,
    line: async () => String(Buffer.from((await next()).value.output.value)),
    leave: () => leaving.abort(),
  };
}

/** The letter that the kernel has for a process's state, or nothing if it is gone. */
export async function stateOf(sandbox, pid) {
  return (await output(sandbox, `ps -o state= -p ${pid}; true`)).trim();
}
