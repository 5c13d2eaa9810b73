import { type CommonOptions, ConfigError } from "@execenv/core";
import {
  checkOptions,
  commonOptionRules,
  expecting,
  type OptionsOf,
  objectOf,
  type Rule,
  refine,
  rules,
} from "@execenv/core/adapter";
import { annotated, checkedBy, secret } from "@execenv/core/internal";
import { type CacheVolume, cacheRules, cpuRule, labelsRule, memoryRule } from "@execenv/posix/sandbox";
import { createOptionsRule } from "./create-options.ts";
import { ADDRESS_FORMS, parseAddress } from "./daemon/address.ts";
import { parseReference } from "./image/reference.ts";
import { mountsRule } from "./mounts.ts";

/** One step of a pull. */
export interface PullProgress {
  image: string;
  /** The daemon's status text, such as `"Downloading"` or `"Pull complete"`. */
  status: string;
  layer?: string | undefined;
  /** The progress of the layer's current step, if the daemon reports it. */
  currentBytes?: number | undefined;
  totalBytes?: number | undefined;
}

/** The engine's own shells and relays need about half of this. */
const MIN_PIDS = 32;

/** A rule for text that passes `test`. Its message leaves out the value, which may contain a password. */
const textRule = (description: string, test: (text: string) => unknown): Rule<string> =>
  refine(rules.text, (text) => (test(text) ? undefined : `must be ${description}`));

const uid = rules.integer(0, 2 ** 31 - 1);
const user = expecting('a name or a uid, as in "node", 1000 or "1000:1000"', (value) =>
  typeof value === "string" ? /^[^\s:\0]+(:[^\s:\0]+)?$/.test(value) : uid(value) === undefined,
);

const authRules = {
  /** The user's name at the registry. */
  username: rules.text,
  /** The user's password, or an access token. */
  password: rules.text,
  /** Used in place of `username` and `password`. */
  identityToken: rules.text,
  /** The only registry that gets this login, as in `"ghcr.io"`. By default, the registry of the `image` option. */
  registry: rules.text,
};

/** A login to a registry: a `username` and `password`, or an `identityToken`. */
export interface RegistryAuth extends OptionsOf<typeof authRules> {}

const auth: Rule<RegistryAuth> = refine(objectOf(authRules), ({ username, password, identityToken }) =>
  (identityToken ?? (username && password)) ? undefined : "must have a username and a password, or an identityToken",
);

/** The options that cannot be used with `container`. */
const newContainerRules = {
  /** Creates a container from this image, and removes it at `destroy`. */
  image: textRule('an image, as in "node:22" or "ghcr.io/team/app:1", with its name in lower case', parseReference),
  /** When to pull the image: `"missing"` by default. */
  pull: rules.oneOf("missing", "always", "never"),
  /** The login for the pull. By default, the login that `docker login` has stored. */
  auth: secret(auth),
  /** A pull fails when it makes no progress for this long: 2 minutes by default. */
  pullIdleTimeoutMs: rules.duration,
  /** Bind mounts, volumes and tmpfs. A mount may be at `/workspace`. */
  mounts: mountsRule,
  /** A named volume that outlives the container, and that its user can write to. */
  cache: objectOf(cacheRules) as Rule<CacheVolume>,
  /** `"none"`, `"host"` or the name of a network. By default, a network on which sandboxes cannot reach each other. */
  network: annotated(rules.text, { falseMeans: "none" }),
  /** Limits on the container. */
  resources: objectOf({
    /** Cores, as in `0.5` or `"500m"`. */
    cpu: cpuRule,
    /** Bytes, or a size such as `"2Gi"`. It includes swap. */
    memory: memoryRule,
    /** Processes and threads: 8,192 by default. */
    pids: rules.integer(MIN_PIDS),
  }),
  /** Leaves only `/workspace`, `/tmp`, `/dev/shm` and mounts writable. */
  readOnlyRoot: rules.boolean,
  /** A runtime that the daemon knows, such as `"runsc"`. */
  runtime: rules.text,
  /** Labels of the container, in addition to the labels that record its owner. */
  labels: labelsRule,
  /** Fields of the Engine API's request to create a container, with its `name` and `platform`. They are merged over execenv's. */
  createOptions: secret(createOptionsRule),
};

export const dockerOptionRules = {
  ...commonOptionRules,
  ...newContainerRules,
  /** The name or id of a running container to work in. It is never stopped or removed. */
  container: textRule("the name or id of a container", (text) => /^\/?[a-zA-Z0-9][\w.-]*$/.test(text)),
  /** The daemon, as with `docker --host`. By default, it is found as the `docker` command finds it. */
  dockerHost: textRule(ADDRESS_FORMS, parseAddress),
  /** The Docker context that names the daemon, as with `docker --context`. */
  context: rules.text,
  /** The time between probes of the daemon, 15 s by default. After three times that without a response, calls fail. */
  keepAliveMs: rules.duration,
  /** A name or uid, perhaps with `:group`. By default, the image's or the container's own. */
  user: checkedBy(rules.anyOf(rules.string, uid), user),
  // It is allowed with `container` too, so that a program can give it to every lane.
  /** Called at each step of a pull, so never with `container`. If it throws, that is logged and the pull goes on. */
  onPullProgress: rules.callback as Rule<(progress: PullProgress) => void>,
};

/** Options of {@link createDockerEnv}. Give `image`, `container` or `resume`. */
export interface DockerOptions extends CommonOptions, OptionsOf<typeof dockerOptionRules> {}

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
  const misplaced = given("container") && Object.keys(newContainerRules).find(given);
  if (misplaced) refuse(misplaced, `Option "${misplaced}" is for a new container, so it cannot go with "container".`);
}
