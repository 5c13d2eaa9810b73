import { ConfigError } from "@execenv/core";
import { checkOptions, isRecord, printable, type Rules, rules, show, typeName } from "@execenv/core/adapter";
import type { Lane } from "./config/read.ts";
import type { OpenOptions } from "./lanes.ts";
import { refuseUnsupported } from "./unsupported.ts";

const openRules: Rules<OpenOptions> = {
  options: (value) => (isRecord(value) ? undefined : `must be an object, not ${typeName(value)}`),
  abortSignal: rules.abortSignal,
};

/** Throws a `ConfigError` for what `open` does not take, or this lane does not let it set. */
export function checkOpenOptions(request: OpenOptions, { entry, overridable }: Lane): void {
  refuseUnsupported("open", request, ["sessionId", "labels"]);
  checkOptions("open", request, openRules);
  for (const [name, value] of Object.entries(request.options ?? {})) {
    if (value === undefined || overridable.includes(name)) continue;
    const allowed = overridable.length === 0 ? "none" : overridable.join(", ");
    const message = `Lane ${show(entry.name)} does not let open set ${show(name)}. Its "overridable" lists ${allowed}.`;
    throw new ConfigError("config.not_overridable", printable(message), { key: ["options", name] });
  }
}
