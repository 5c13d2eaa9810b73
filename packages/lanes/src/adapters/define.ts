import type { CommonOptions, ExecutionEnv } from "@execenv/core";
import {
  checkOptions,
  type Fleet,
  isRecord,
  type Rule,
  type Rules,
  rules,
  show,
  typeName,
} from "@execenv/core/adapter";
import { optionKinds } from "../config/option-kinds.ts";

/**
 * How a lane's configuration gives an option.
 *
 * - `number` and `boolean` also take their text, so that `${VAR}` can give them.
 * - `localPath` is on the client, and a relative one starts at the configuration file's folder.
 * - `strings` and `localPaths` are lists, and `argv` is one whose program may be a local path.
 * - `variables` is like the `env` option.
 * - `object` is a live one, such as a logger, which only code can give.
 * - `any` is handed on unchecked.
 */
export type OptionKind =
  "string" | "number" | "boolean" | "localPath" | "strings" | "localPaths" | "argv" | "variables" | "object" | "any";

/** The kind of each option. Of several kinds, the first that fits applies. */
export type OptionTable = Readonly<Record<string, OptionKind | readonly OptionKind[]>>;

/** What makes the envs of one type of lane. */
export interface Adapter<Options = CommonOptions> {
  /** Checks the options, does no I/O, and throws `ConfigError`. The error's `key` leads to a line of the file. */
  create(this: void, options: Options): ExecutionEnv;
  /** The adapter's own options. With this table any other is refused; without it all are handed on as written. */
  options?: OptionTable | undefined;
  /** The options that a lane must set, or leave to `open` through `overridable`. */
  required?: readonly string[] | undefined;
  /**
   * Whether the `cwd` of an env with these options is its own, and goes with it. A restore then replaces all that is
   * there. Otherwise, as by default, a session with snapshots gets a folder below `cwd`.
   */
  ownsWorkspace?: ((options: Options) => boolean) | undefined;
  /** Opens what `listSandboxes` and `prune` work on. It gets the lane's options. */
  openFleet?: ((options: Options, abortSignal?: AbortSignal) => Promise<Fleet>) | undefined;
}

const kindList = rules.listOf(rules.oneOf(...Object.keys(optionKinds)));

const optionTable: Rule = (table) => {
  if (!isRecord(table)) return `must be an object, not ${typeName(table)}`;
  const wrong = Object.entries(table).find(([, kinds]) => kindList([kinds].flat()) !== undefined);
  return wrong && `must give ${show(wrong[0])} one of the kinds ${Object.keys(optionKinds).join(", ")}`;
};

const adapterRules: Rules<Adapter> = {
  create: rules.callback,
  options: optionTable,
  required: rules.listOf(rules.text),
  ownsWorkspace: rules.callback,
  openFleet: rules.callback,
};

/**
 * Makes a type of lane. Export the result as a package's default, or pass it in `adapters`. Throws `ConfigError`.
 *
 * @example
 * ```ts
 * export default defineAdapter<CommonOptions & { container: string }>({
 *   options: { container: "string" },
 *   required: ["container"],
 *   create: ({ container, ...common }) => createCommandEnv({ ...common, argv: ["podman", "exec", "-i", container] }),
 * });
 * ```
 */
export function defineAdapter<Options = CommonOptions>(adapter: Adapter<Options>): Adapter<Options> {
  checkOptions("defineAdapter", adapter, adapterRules, ["create"]);
  return adapter;
}

/** Judges by shape, since an adapter's package may have a copy of this one. */
export function isAdapter(value: unknown): value is Adapter<never> {
  return (
    isRecord(value) &&
    typeof value.create === "function" &&
    (value.options === undefined || optionTable(value.options) === undefined)
  );
}
