import type { ExecutionEnv } from "@execenv/core";

/** deepagents' `ExecuteResponse`. Without an exit code, the output ends with the reason. */
export interface Execution {
  output: string;
  exitCode: number | null;
  truncated: boolean;
}

export async function execute(
  env: ExecutionEnv,
  command: string,
  limits: { timeoutMs: number; maxOutputBytes: number },
): Promise<Execution> {
  const result = await env.exec(command, { ...limits, mergeStderr: true });
  const { stdout, dropped } = result.ok ? result.value : result.error.partial;
  const gap = dropped.stdout;
  const output = gap ? `${stdout.slice(0, gap.at)}\n[${gap.bytes} bytes left out]\n${stdout.slice(gap.at)}` : stdout;
  const truncated = gap !== undefined;
  if (result.ok) return { output, exitCode: result.value.exitCode, truncated };
  const lineEnd = output === "" || output.endsWith("\n") ? "" : "\n";
  return { output: `${output}${lineEnd}Error: ${result.error.message}`, exitCode: null, truncated };
}
