import { posix, win32 } from "node:path";
import { expecting, isRecord, objectOf, type Rule, rules, show } from "@execenv/core/adapter";
import { toBytes } from "@execenv/posix/sandbox";

/**
 * Something to mount at `target`, an absolute path in the container.
 *
 * - `bind`: `source` is an absolute path on the daemon's machine. It must exist, and its owner and mode never change.
 * - `volume`: `source` names a volume, which is created if need be and is kept. Without it, the volume goes with the env.
 * - `tmpfs`: memory, which counts towards `resources.memory`.
 */
export type DockerMount =
  | { type: "bind"; source: string; target: string; readOnly?: boolean | undefined }
  | { type: "volume"; source?: string | undefined; target: string; readOnly?: boolean | undefined }
  | { type: "tmpfs"; target: string; size?: number | string | undefined; noexec?: boolean | undefined };

/** One spelling for each place in a container. */
export function mountPoint(path: string): string {
  return posix.normalize(`${path}/`).slice(0, -1);
}

const path = (description: string, test: (path: string) => boolean): Rule => {
  const fits = expecting(description, (value) => test(value as string));
  return (value) => rules.path(value) ?? fits(value);
};

const type = rules.oneOf("bind", "volume", "tmpfs");
const target = path('an absolute path other than "/"', (text) => text.startsWith("/") && mountPoint(text) !== "");
const folder = path("an absolute path on the daemon's machine", (text) => win32.isAbsolute(text));
const volume = path('the name of a volume (a path needs type "bind")', (text) => /^[a-zA-Z0-9][\w.-]+$/.test(text));
const size = expecting('a size, in bytes or as in "64Mi"', (value) => {
  const bytes = typeof value === "string" || typeof value === "number" ? toBytes(value) : 0;
  return Number.isSafeInteger(bytes) && bytes > 0;
});

const rulesByType: Readonly<Record<DockerMount["type"], Rule>> = {
  bind: objectOf({ type, source: folder, target, readOnly: rules.boolean }, ["source", "target"]),
  volume: objectOf({ type, source: volume, target, readOnly: rules.boolean }, ["target"]),
  tmpfs: objectOf({ type, target, size, noexec: rules.boolean }, ["target"]),
};

const mount: Rule = (value) => {
  if (!isRecord(value)) return 'must be an object, as in { type: "bind", source: "/srv/app", target: "/workspace" }';
  const problem = type(value.type);
  return problem ? `has a type that ${problem}` : rulesByType[value.type as DockerMount["type"]](value);
};

export const mountsRule: Rule = (value) => {
  const problem = rules.listOf(mount)(value);
  if (problem) return problem;
  const points = (value as DockerMount[]).map((entry) => mountPoint(entry.target));
  const twice = points.find((point, index) => points.indexOf(point) !== index);
  return twice && `has two mounts at ${show(twice)}`;
};
