import { type CommonOptions, ConfigError } from "@execenv/core";
import {
  checkOptions,
  commonOptionRules,
  expecting,
  objectOf,
  type Rule,
  type Rules,
  rules,
} from "@execenv/core/adapter";
import { type CacheVolume, cacheRules, cpuRule, labelsRule, memoryRule } from "@execenv/posix/sandbox";
import { createOptionsRule } from "./create-options.ts";
import { ADDRESS_FORMS, parseAddress } from "./daemon/address.ts";
import { parseReference } from "./image/reference.ts";
import { type DockerMount, mountsRule } from "./mounts.ts";

/** A login to a registry: a `username` and `password`, or an `identityToken`. */
export interface RegistryAuth {
  username?: string | undefined;
  password?: string | undefined;
  identityToken?: string | undefined;
  /** The only registry that gets this login, as in `"ghcr.io"`. By default, that of the `image` beside it. */
  registry?: string | undefined;
}

/** One step of a pull. */
export interface PullProgress {
  image: string;
  /** The daemon's words, such as `"Downloading"` or `"Pull complete"`. */
  status: string;
  layer?: string | undefined;
  /** How far the layer's step has come, where the daemon says. */
  currentBytes?: number | undefined;
  totalBytes?: number | undefined;
}

/** Options of {@link createDockerEnv}. Give `image`, `container` or `resume`. Those from `pull` on have an effect with `image` only. */
export interface DockerOptions extends CommonOptions {
  /** Creates a container from this image, and removes it at `destroy`. */
  image?: string | undefined;
  /** The name or id of a running container to work in. It is never stopped or removed. */
  container?: string | undefined;
  /** The daemon, as with `docker --host`. By default, it is found as the `docker` command finds it. */
  dockerHost?: string | undefined;
  /** The Docker context that names the daemon, as with `docker --context`. */
  context?: string | undefined;
  /** The time between probes of the daemon, 15 s by default. After three times that without an answer, calls fail. */
  keepAliveMs?: number | undefined;
  /** A name or uid, perhaps with `:group`. By default, the image's or the container's own. */
  user?: string | number | undefined;
  /** When to pull the image: `"missing"` by default. */
  pull?: "missing" | "always" | "never" | undefined;
  /** For the pull. By default, what `docker login` has stored. */
  auth?: RegistryAuth | undefined;
  /** Called at each step of a pull, so never with `container`. If it throws, that is logged and the pull goes on. */
  onPullProgress?: ((progress: PullProgress) => void) | undefined;
  /** A pull fails when it makes no progress for this long: 2 minutes by default. */
  pullIdleTimeoutMs?: number | undefined;
  /** Bind mounts, volumes and tmpfs. One may be at `/workspace`. */
  mounts?: readonly DockerMount[] | undefined;
  /** A named volume that outlives the container, and that its user can write to. */
  cache?: CacheVolume | undefined;
  /** `"none"`, `"host"` or the name of a network. By default, one on which sandboxes cannot reach each other. */
  network?: string | undefined;
  /** Limits: cores as in `0.5` or `"500m"`, bytes or a size such as `"2Gi"` with swap included, and processes and threads (8,192 by default). */
  resources?:
    | { cpu?: number | string | undefined; memory?: number | string | undefined; pids?: number | undefined }
    | undefined;
  /** Leaves only `/workspace`, `/tmp`, `/dev/shm` and mounts writable. */
  readOnlyRoot?: boolean | undefined;
  /** A runtime that the daemon knows, such as `"runsc"`. */
  runtime?: string | undefined;
  /** Added to those that say who owns the container. */
  labels?: Readonly<Record<string, string>> | undefined;
  /** Fields of the Engine API's request to create a container, with its `name` and `platform`, merged over ours. */
  createOptions?: Readonly<Record<string, unknown>> | undefined;
}

/** The engine's own shells and relays need about half of this. */
const MIN_PIDS = 32;

/** Its message leaves out the value, in which a password may have been put. */
const textThat =
  (description: string, test: (text: string) => unknown): Rule =>
  (value) =>
    rules.text(value) ?? (test(value as string) ? undefined : `must be ${description}`);

const user = expecting('a name or a uid, as in "node", 1000 or "1000:1000"', (value) =>
  typeof value === "string"
    ? /^[^\s:\0]+(:[^\s:\0]+)?$/.test(value)
    : rules.integer(0, 2 ** 31 - 1)(value) === undefined,
);

const authFields = objectOf({
  username: rules.text,
  password: rules.text,
  identityToken: rules.text,
  registry: rules.text,
} satisfies Rules<RegistryAuth>);

const auth: Rule = (value) => {
  const { username, password, identityToken } = Object(value) as RegistryAuth;
  const isWhole = identityToken ?? (username && password);
  return authFields(value) ?? (isWhole ? undefined : "must have a username and a password, or an identityToken");
};

const creationRules = {
  pull: rules.oneOf("missing", "always", "never"),
  auth,
  pullIdleTimeoutMs: rules.duration,
  mounts: mountsRule,
  cache: objectOf(cacheRules, ["name", "path"]),
  network: rules.text,
  resources: objectOf({ cpu: cpuRule, memory: memoryRule, pids: rules.integer(MIN_PIDS) }),
  readOnlyRoot: rules.boolean,
  runtime: rules.text,
  labels: labelsRule,
  createOptions: createOptionsRule,
};

export const dockerOptionRules: Rules<DockerOptions> = {
  ...commonOptionRules,
  image: textThat('an image, as in "node:22" or "ghcr.io/team/app:1", with its name in lower case', parseReference),
  container: textThat("the name or id of a container", (text) => /^\/?[a-zA-Z0-9][\w.-]*$/.test(text)),
  dockerHost: textThat(ADDRESS_FORMS, parseAddress),
  context: rules.text,
  keepAliveMs: rules.duration,
  user,
  // It changes nothing about a container, so a program may give it to every lane.
  onPullProgress: rules.callback,
  ...creationRules,
};

/** Throws a `ConfigError` for options that cannot work. */
export function checkDockerOptions(options: DockerOptions): void {
  checkOptions("createDockerEnv", options, dockerOptionRules);
  const given = (name: string): boolean => options[name as keyof DockerOptions] !== undefined;
  const refuse = (key: string, message: string): never => {
    throw new ConfigError("config.invalid", `createDockerEnv: ${message}`, { key: [key] });
  };
  if (!["image", "container", "resume"].some(given)) refuse("image", 'Option "image" or "container" is required.');
  if (given("container") && given("resume")) refuse("resume", 'Give "container" or "resume", not both.');
  if (given("dockerHost") && given("context")) refuse("context", 'Give "dockerHost" or "context", not both.');
  const misplaced = given("container") && ["image", ...Object.keys(creationRules)].find(given);
  if (misplaced) refuse(misplaced, `Option "${misplaced}" is for a new container, so it cannot go with "container".`);
}
