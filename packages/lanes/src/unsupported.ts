import { ConfigError } from "@execenv/core";
import { isRecord, show } from "@execenv/core/adapter";

/** Refuses options that this version cannot honour. They are no slips, so they get no "did you mean". */
export function refuseUnsupported(subject: string, options: unknown, names: readonly string[]): void {
  const name = names.find((candidate) => isRecord(options) && options[candidate] !== undefined);
  if (name === undefined) return;
  throw new ConfigError("config.invalid", `${subject}: This version of execenv does not support ${show(name)}.`, {
    key: [name],
  });
}
