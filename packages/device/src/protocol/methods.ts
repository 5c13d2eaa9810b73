import type { ByteRange, Command, FileInfo, Target, TerminalSize, Variables } from "@execenv/core";
import { expecting, type Rule, rules } from "@execenv/core/adapter";
import { absolutePath, nameRule, optional, shape } from "../rules.ts";
import { type EnvTerms, envTermsRule } from "./greetings.ts";

/** What the `open` frame of a call to an executor says. An env sends only `method`, and the hub adds the rest. */
export interface Opening {
  method: string;
  env: EnvTerms;
  sessionId?: string | undefined;
  client?: string | undefined;
}

export interface Launch {
  id: string;
  command: Command;
  cwd: string;
  env: Variables;
}

type Path = { path: string };
/** `pinned` is sent only to a device that has the feature `withoutSymlinks`, as another would ignore it. */
type Reached = Path & { pinned?: boolean | undefined };
type Id = { id: string };

/** The first value of each call. */
export interface Requests {
  "env.describe": object;
  "env.renew": object;
  "env.signal": { signal: string };
  "env.close": object;
  "file.read": Reached & { limit: number };
  "file.stream": Reached & ByteRange;
  "file.write": Reached & { append: boolean; exclusive: boolean; mode: number | undefined };
  "file.rename": Reached & { to: string };
  "file.setMode": Reached & { mode: number };
  "file.symlink": Reached & { target: string };
  "file.createDir": Reached & { recursive: boolean };
  "file.remove": Reached & { recursive: boolean };
  "file.createTemp": { name: string; kind: "file" | "directory" };
  "file.info": Reached;
  "file.list": Reached;
  "file.walk": Reached & { maxDepth: number | undefined; maxEntries: number | undefined; skipDirs: readonly string[] };
  "file.readLink": Reached;
  "file.resolve": Path;
  "file.chain": Path;
  "bound.open": Reached & Id;
  "bound.read": Id & ByteRange & { limit: number };
  "bound.close": Id;
  "command.run": Launch & { hasInput: boolean; mergeStderr: boolean; size: TerminalSize | undefined };
  "command.signal": Id & { signal: string; afterInput: number };
  "command.resize": Id & { size: TerminalSize };
  "command.detach": Id;
  "job.start": Launch & { keptBytes: number };
  "job.state": Id;
  "job.read": Id & { stdout: number; stderr: number };
  "job.signal": Id & { signal: string };
  "job.discard": Id;
  "port.dial": { port: number };
}

export type Method = keyof Requests;

/** What `env.describe` answers. */
export interface Description {
  /** Changes when the executor has had to set the env up anew. */
  incarnation: string;
  target: Target;
  /** The `HOME` that commands get. */
  home: string | undefined;
  /** Whether the device's owner has declared that as its home. */
  isHomeDeclared: boolean;
  cdPath: string | undefined;
}

/** The values among a command's output, in this order. */
export type CommandNews =
  { event: "started" | "exited" } | { event: "finished"; exitCode: number; outputOpen: boolean };

const MAX_HELD_BYTES = 256 * 1024 * 1024;

export const countRule: Rule = rules.integer(0);
export const heldBytesRule: Rule = rules.integer(0, MAX_HELD_BYTES);
const path = absolutePath;
const reached = { path, pinned: optional(rules.boolean) };
const id = nameRule;
const mode = rules.integer(0, 0o7777);
const signal = expecting(
  "the name of a signal",
  (value) => typeof value === "string" && /^[A-Z0-9]{1,16}$/.test(value),
);
const range = { start: countRule, length: optional(countRule) };
const size = shape<TerminalSize>({ cols: rules.integer(1, 65_535), rows: rules.integer(1, 65_535) });
const command: Rule = (value) => (typeof value === "string" ? rules.string(value) : rules.argv(value));
const launch = { id, command, cwd: path, env: rules.variables };
const fileName = expecting(
  "a file's name",
  (value) => rules.path(value) === undefined && !/\/|^\.\.?$/.test(value as string),
);

/** Every path and `cwd` is absolute, so the executor's own folder and home mean nothing. */
export const REQUEST_RULES: { readonly [Name in Method]: Readonly<Record<keyof Requests[Name], Rule>> } = {
  "env.describe": {},
  "env.renew": {},
  "env.signal": { signal },
  "env.close": {},
  "file.read": { ...reached, limit: heldBytesRule },
  "file.stream": { ...reached, ...range },
  "file.write": { ...reached, append: rules.boolean, exclusive: rules.boolean, mode: optional(mode) },
  "file.rename": { ...reached, to: path },
  "file.setMode": { ...reached, mode },
  "file.symlink": { ...reached, target: rules.path },
  "file.createDir": { ...reached, recursive: rules.boolean },
  "file.remove": { ...reached, recursive: rules.boolean },
  "file.createTemp": { name: fileName, kind: rules.oneOf("file", "directory") },
  "file.info": { ...reached },
  "file.list": { ...reached },
  "file.walk": {
    ...reached,
    maxDepth: optional(rules.integer(1)),
    maxEntries: optional(countRule),
    skipDirs: rules.listOf(rules.path),
  },
  "file.readLink": { ...reached },
  "file.resolve": { path },
  "file.chain": { path },
  "bound.open": { ...reached, id },
  "bound.read": { id, ...range, limit: heldBytesRule },
  "bound.close": { id },
  "command.run": { ...launch, hasInput: rules.boolean, mergeStderr: rules.boolean, size: optional(size) },
  "command.signal": { id, signal, afterInput: countRule },
  "command.resize": { id, size },
  "command.detach": { id },
  "job.start": { ...launch, keptBytes: heldBytesRule },
  "job.state": { id },
  "job.read": { id, stdout: countRule, stderr: countRule },
  "job.signal": { id, signal },
  "job.discard": { id },
  "port.dial": { port: rules.integer(1, 65_535) },
};

export const openingRule: Rule = shape<Opening>({
  method: nameRule,
  env: envTermsRule,
  sessionId: optional(nameRule),
  client: optional(nameRule),
});

export const descriptionRule: Rule = shape<Description>({
  incarnation: nameRule,
  target: shape<Target>({ os: nameRule, pathStyle: rules.oneOf("posix"), shell: rules.path }),
  home: optional(rules.string),
  isHomeDeclared: rules.boolean,
  cdPath: optional(rules.string),
});

const number = expecting("a number", Number.isFinite);

export const fileInfoRule: Rule = shape<FileInfo>({
  name: rules.string,
  path,
  kind: rules.oneOf("file", "directory", "symlink", "other"),
  size: number,
  mtimeMs: number,
  mode,
});

/** For a call whose answer is only that it has worked. */
export const anything: Rule = () => undefined;
