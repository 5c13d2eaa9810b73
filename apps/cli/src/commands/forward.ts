import { unwrap } from "@execenv/core";
import { show, untilAborted } from "@execenv/core/adapter";
import type { ReportFlags, WorkFlags } from "../command-line/flags.ts";
import { workIn } from "../run/open-env.ts";
import { relay } from "../run/relay-output.ts";
import { withLanes } from "../run/with-lanes.ts";

/** The flags of `execenv forward`. */
export interface ForwardFlags extends WorkFlags, ReportFlags {
  command?: string;
}

/** Forwards ports until a signal comes, or the command ends. */
export function forward(ports: readonly string[], flags: ForwardFlags): Promise<number> {
  const wanted = ports.map(parsePorts);
  return withLanes(flags, (job) =>
    workIn(job, flags, async (env, options) => {
      const { abortSignal, print } = job;
      const forwarded: { host: string; port: number; targetPort: number }[] = [];
      for (const { localPort, targetPort } of wanted) {
        const { host, port } = unwrap(await env.forwardPort(targetPort, { localPort, abortSignal }));
        forwarded.push({ host, port, targetPort });
      }
      const lines = forwarded.map(({ host, port, targetPort }) => `${host}:${port} -> ${targetPort}\n`);
      // In one line, so that a script can read it while this runs on.
      await print("stdout", flags.json ? `${JSON.stringify(forwarded)}\n` : lines.join(""));
      if (flags.command === undefined) return untilAborted(new Promise<never>(() => {}), abortSignal);
      return relay(env.execStream(flags.command, options), (stream, data) =>
        print(flags.json ? "stderr" : stream, data),
      );
    }),
  );
}

function parsePorts(text: string): { localPort: number | undefined; targetPort: number } {
  const [, local = "0", target] = /^(?:(\d+):)?(\d+)$/.exec(text) ?? [];
  const [localPort, targetPort] = [Number(local), Number(target)];
  if (targetPort >= 1 && Math.max(localPort, targetPort) <= 65_535)
    return { localPort: localPort || undefined, targetPort };
  throw new Error(`A port is PORT or LOCAL:PORT, each from 1 to 65535, and not ${show(text)}.`);
}
