import { posix, win32 } from "node:path";
import { expecting, isRecord, objectOf, type Rule, refine, required, rules, show } from "@execenv/core/adapter";
import { checkedBy, shaped, type ValueOf } from "@execenv/core/internal";
import { toBytes } from "@execenv/posix/sandbox";

/** Normalizes a path in a container, so that two spellings of one mount point are equal. The root becomes "". */
export function mountPoint(path: string): string {
  return posix.normalize(`${path}/`).slice(0, -1);
}

const pathRule = (description: string, test: (path: string) => boolean, rule = rules.path): Rule<string> =>
  refine(rule, (path) => (test(path) ? undefined : `must be ${description}, not ${show(path)}`));

const target = pathRule('an absolute path other than "/"', (path) => path.startsWith("/") && mountPoint(path) !== "");
const size = expecting('a size, in bytes or as in "64Mi"', (value) => {
  const bytes = typeof value === "string" || typeof value === "number" ? toBytes(value) : 0;
  return Number.isSafeInteger(bytes) && bytes > 0;
});

const mountRules = {
  bind: objectOf({
    /** A folder or file of the daemon's machine. */
    type: required(rules.oneOf("bind")),
    /** An absolute path on the daemon's machine. It must exist, and its owner and mode are never changed. */
    source: required(
      pathRule("an absolute path on the daemon's machine", (path) => win32.isAbsolute(path), rules.localPath),
    ),
    /** An absolute path in the container. */
    target: required(target),
    /** False by default. */
    readOnly: rules.boolean,
  }),
  volume: objectOf({
    /** A Docker volume. */
    type: required(rules.oneOf("volume")),
    /** The name of a volume, which is created if it is missing, and is kept. Without a name, the volume is removed with the env. */
    source: pathRule('the name of a volume (a path needs type "bind")', (name) => /^[a-zA-Z0-9][\w.-]+$/.test(name)),
    /** An absolute path in the container. */
    target: required(target),
    /** False by default. */
    readOnly: rules.boolean,
  }),
  tmpfs: objectOf({
    /** Memory, which counts towards `resources.memory`. */
    type: required(rules.oneOf("tmpfs")),
    /** An absolute path in the container. */
    target: required(target),
    /** Bytes, or a size such as `"64Mi"`. */
    size: checkedBy(rules.anyOf(rules.string, rules.number()), size),
    /** Keeps the programs in it from being run. */
    noexec: rules.boolean,
  }),
};

/** A bind mount, a volume or a tmpfs. */
export type DockerMount = ValueOf<(typeof mountRules)[keyof typeof mountRules]>;

const mountType = rules.oneOf(...Object.keys(mountRules));

const mount = shaped<DockerMount>({ kind: "variants", variants: mountRules }, (value) => {
  if (!isRecord(value)) return 'must be an object, as in { type: "bind", source: "/srv/app", target: "/workspace" }';
  const problem = mountType(value.type);
  return problem ? `has a type that ${problem}` : mountRules[value.type as DockerMount["type"]](value);
});

export const mountsRule: Rule<readonly DockerMount[]> = refine(rules.listOf(mount), (mounts) => {
  const points = mounts.map((entry) => mountPoint(entry.target));
  const repeated = points.find((point, index) => points.indexOf(point) !== index);
  return repeated && `has two mounts at ${show(repeated)}`;
});
