import type { Options } from "../config/options.ts";
import type { Adapter, OptionTable } from "./define.ts";

/** What a configuration can be checked against. */
export interface OptionSchema extends Pick<Adapter, "options" | "required"> {
  /** Kinds of the fields of an option that is a mapping, or a list of them. Any other field is handed on unchecked. */
  fields?: Readonly<Record<string, (mapping: Readonly<Record<string, unknown>>) => OptionTable>>;
  /** Kinds that depend on which options the lane sets. */
  refine?(given: readonly string[]): OptionTable;
  /** The option that names an existing sandbox, where none is created. */
  attachOption?: string;
  /** The keys of a lane's `cache` that the type honours. Without them, it has no cache. */
  cacheKeys?: readonly string[];
  /** Whether an env's files are this machine's, at the same paths. */
  isThisMachine?: boolean;
  /** The folders and files of this machine that a new sandbox gets. */
  bindMounts?(options: Options): BindMount[];
  /** Whether the sandbox may have more of those than the options show. */
  hasUnknownMounts?(options: Options): boolean;
}

/** A folder or file of this machine, and where a sandbox sees it. */
export interface BindMount {
  source: string;
  target: string;
  readOnly: boolean;
}

/** What sessions need to know of a built-in type. */
export interface Traits extends OptionSchema, Pick<Adapter<Options>, "ownsWorkspace"> {
  /** Where a scratchpad goes. By default, among the env's temporary files. */
  scratchpad?: "local" | "tmp" | "none";
  /** Whether commands may get this process's variables. */
  inheritsVariables?: boolean;
  /** Why a sandbox could not have this label, as the rest of a sentence. */
  labelProblem?(name: string, value: string): string | undefined;
  /** The options, changed so that a new sandbox cannot write to these files of this machine. */
  withReadOnlyMounts?(options: Options, files: readonly string[]): Options;
  /** Throws a `ConfigError` if these options of an open are not safe with the lane's own. */
  checkOverrides?(options: Options, overrides: Options): void;
  /** Options that tell the adapter whom it works for. */
  sessionOptions?(sessionId: string, options: Options): Options;
}

/** A type of lane, whose code is not loaded until a lane of that type is opened. */
export interface LaneType {
  /** As much as is known without loading. */
  schema: OptionSchema;
  /** False if it is known, without loading, that the type leaves no sandboxes. */
  hasFleet?: boolean;
  /** The adapter's file, if the configuration names it by a path. */
  modulePath?: string | undefined;
  /** Throws an error whose message says why the adapter is not to be had. */
  load(): Promise<Adapter<never> & Omit<Traits, "ownsWorkspace">>;
}

/** Whether an import failed because this very package is absent, and not one that it needs. */
export function isNotInstalled(thrown: unknown, packageName: string): boolean {
  const { code, message } = Object(thrown) as Partial<NodeJS.ErrnoException>;
  return code === "ERR_MODULE_NOT_FOUND" && message?.includes(`package '${packageName}'`) === true;
}
