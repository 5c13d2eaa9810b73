import { ConfigError, EnvError, err, ok, RemoteExecutionError, type Result } from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";

/** Anything that was thrown, as a `ConfigError` or a `RemoteExecutionError`. */
export function asEnvError(thrown: unknown): EnvError {
  if (thrown instanceof ConfigError || thrown instanceof RemoteExecutionError) return thrown;
  const known = thrown instanceof EnvError ? thrown : undefined;
  return new RemoteExecutionError(known?.code ?? "unknown", messageOf(thrown), known ?? { cause: thrown });
}

export async function settle<T, E = EnvError>(work: () => Promise<T>): Promise<Result<T, E>> {
  try {
    return ok(await work());
  } catch (thrown) {
    return err(asEnvError(thrown) as E);
  }
}
