import type { CommonOptions, ExecutionEnv } from "@execenv/core";
import {
  checkOptions,
  commonOptionRules,
  type Fleet,
  isRecord,
  type Rule,
  type Rules,
  required,
  rules,
  show,
  typeName,
} from "@execenv/core/adapter";
import { anything, checkedBy, type LaneDeclaration, liveObject } from "@execenv/core/internal";

/** The rule that says how a configuration gives each kind of option. */
const KINDS = {
  string: rules.string,
  number: rules.number(),
  boolean: rules.boolean,
  duration: rules.duration,
  size: rules.size,
  localPath: rules.localPath,
  strings: rules.listOf(rules.string),
  localPaths: rules.listOf(rules.localPath),
  argv: rules.argv,
  variables: rules.variables,
  object: liveObject(),
  any: anything,
};

/** A short name for a common rule. Unlike the rule, a kind only converts the value, and does not check it. */
export type OptionKind = keyof typeof KINDS;

/** The rule or the kind of each option. Of a list of kinds, the first that fits applies. */
export type OptionTable = Readonly<Record<string, Rule | OptionKind | readonly OptionKind[]>>;

/** Creates the envs of one type of lane. */
export interface Adapter<Options = CommonOptions> {
  /** Checks the options, does no I/O, and throws `ConfigError`. The error's `key` gives its line in the file. */
  create(this: void, options: Options): ExecutionEnv;
  /** The adapter's own options. With this table, other options are refused. Without it, all are passed on as written. */
  options?: OptionTable | undefined;
  /** The options that a lane must set, or leave to `open` through `overridable`. */
  required?: readonly string[] | undefined;
  /**
   * Whether the `cwd` of an env with these options belongs to the env, and is removed with it. A restore then replaces
   * everything in it. Otherwise, as by default, a session with snapshots gets a folder below `cwd`.
   */
  ownsWorkspace?: ((options: Options) => boolean) | undefined;
  /** Opens the back end for `listSandboxes` and `prune`. It gets the lane's options. */
  openFleet?: ((options: Options, abortSignal?: AbortSignal) => Promise<Fleet>) | undefined;
}

/** An adapter whose code has been loaded. */
export type LoadedAdapter = LaneDeclaration & Pick<Adapter<never>, "create" | "openFleet">;

const kindList = rules.listOf(rules.oneOf(...Object.keys(KINDS)));

const optionTable: Rule = (table) => {
  if (!isRecord(table)) return `must be an object, not ${typeName(table)}`;
  const wrong = Object.entries(table).find(([, given]) => typeof given !== "function" && kindList([given].flat()));
  return wrong && `must give ${show(wrong[0])} one of the kinds ${Object.keys(KINDS).join(", ")}, or a rule`;
};

const adapterRules: Rules<Adapter> = {
  create: required(rules.callback),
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
  checkOptions("defineAdapter", adapter, adapterRules);
  return adapter;
}

/** Checks the members only, since an adapter's package may use another copy of `@execenv/lanes`. */
export function isAdapter(value: unknown): value is Adapter<never> {
  return (
    isRecord(value) &&
    typeof value.create === "function" &&
    (value.options === undefined || optionTable(value.options) === undefined)
  );
}

/** A third party's adapter, in the form that the built-in adapters have. */
export function toLoadedAdapter(adapter: Adapter<never>): LoadedAdapter {
  const own = Object.entries(adapter.options ?? {}).map(([name, given]) => [name, toRule(given)] as const);
  const ownRules = Object.fromEntries(own);
  return {
    options: adapter.options && { ...commonOptionRules, ...ownRules },
    required: adapter.required,
    ownsWorkspace: adapter.ownsWorkspace?.bind(adapter) as LaneDeclaration["ownsWorkspace"],
    openFleet: adapter.openFleet?.bind(adapter),
    create(options) {
      checkOptions("The adapter", Object.fromEntries(own.map(([name]) => [name, options[name]])), ownRules);
      return adapter.create(options);
    },
  };
}

function toRule(given: OptionTable[string]): Rule {
  if (typeof given === "function") return given;
  return checkedBy(rules.anyOf(...[given].flat().map((kind) => KINDS[kind])), anything);
}
