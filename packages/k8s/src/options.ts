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
import { fieldBypassingPolicies, podTemplateRule } from "./pod/template.ts";
import { userRule } from "./pod/user.ts";

export const DEFAULT_NAMESPACE: string = "sandboxes";
export const DEFAULT_KEEP_ALIVE_MS: number = 15_000;

const nameRule = (pattern: RegExp, characters: string): Rule<string> =>
  checkedBy(
    rules.text,
    expecting(`a Kubernetes name, of ${characters}`, (value) => typeof value === "string" && pattern.test(value)),
  );

const shortName = nameRule(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, 'up to 63 lower-case letters, digits and "-"');
const longName = nameRule(/^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/, 'lower-case letters, digits, "-" and "."');

const claimRules = {
  /** The size of a new claim: 10Gi by default. */
  size: memoryRule,
  /** The class of a new claim. By default, the cluster's default class. */
  storageClassName: longName,
};

/** The options that cannot be used with `pod`. */
const newPodRules = {
  /** Creates a pod from this image. Its entry point is replaced, and commands start in an empty `/workspace`. */
  image: refine(rules.text, (image) => (/\s/.test(image) ? "must not contain a space" : undefined)),
  /** Who runs commands in a new pod: a uid, or `"uid:gid"`. By default, the image's user. */
  user: checkedBy(rules.anyOf(rules.string, rules.number()), userRule),
  /** The pod's limits, which are also its requests. */
  resources: objectOf({
    /** Cores, as in `0.5` or `"500m"`. */
    cpu: cpuRule,
    /** Bytes, or a size such as `"2Gi"`. */
    memory: memoryRule,
  }),
  /** A runtime with stronger isolation that the cluster offers, such as gVisor or Kata. */
  runtimeClassName: longName,
  /** The pod's service account. Its token is not mounted. */
  serviceAccountName: longName,
  /** Names of secrets in the namespace that hold registry credentials. */
  imagePullSecrets: rules.listOf(longName),
  /** Labels of the pod, in addition to the labels that record its owner. */
  labels: labelsRule,
  /** Creates a NetworkPolicy that allows no traffic. The connect fails unless a canary pod shows that it is enforced. */
  network: annotated(rules.oneOf("none"), { falseMeans: "none" }),
  /** `false` skips the canary of `network: "none"`, and so accepts a pod that may have a network. True by default. */
  verifyNetwork: rules.boolean,
  /** Leaves only `/workspace`, `/tmp` and `/dev/shm` writable. */
  readOnlyRoot: rules.boolean,
  /** A volume claim that outlives the pod. */
  cache: objectOf({ ...cacheRules, ...claimRules }) as Rule<CacheVolume & OptionsOf<typeof claimRules>>,
  /** Merged over the pod that execenv would create, after all other options. */
  podTemplate: secret(podTemplateRule),
};

export const k8sOptionRules = {
  ...commonOptionRules,
  ...newPodRules,
  /** Attaches to this pod, and never deletes it. */
  pod: longName,
  /** The container of `pod`. By default, the container that `kubectl exec` would enter. */
  container: shortName,
  /** `sandboxes` by default, whatever the context says. */
  namespace: shortName,
  /** The only kubeconfig to read. By default `$KUBECONFIG`, or else `~/.kube/config`, or else the in-cluster account. */
  kubeconfig: refine(rules.localPath, (path) =>
    // Errors about a path show the path, and a kubeconfig's content holds secrets.
    /\n|^\s*\{/.test(path) ? "must be a path, not a file's content" : undefined,
  ),
  /** By default, the kubeconfig's current context. */
  context: rules.text,
  /** How long the pod may take to start. 5 minutes by default. If it is set, a pod that fits on no node waits for a node. */
  startTimeoutMs: rules.duration,
  /** The time between pings on an idle connection, 15 s by default. After three unanswered pings, the connection is closed. */
  keepAliveMs: rules.duration,
};

/** Options of {@link createK8sEnv}. Give `image` or `pod`. */
export interface K8sOptions extends CommonOptions, OptionsOf<typeof k8sOptionRules> {}

/** Throws a `ConfigError` for options that cannot work. */
export function checkK8sOptions(options: K8sOptions): void {
  checkOptions("createK8sEnv", options, k8sOptionRules);
  if (options.pod !== undefined) {
    const misplaced = Object.entries(options).find(([key, value]) => value !== undefined && key in newPodRules)?.[0];
    if (misplaced)
      throw conflict(misplaced, 'is for a new pod, and cannot go with "pod", which attaches to an existing one');
  } else if (options.image === undefined) {
    throw conflict("image", 'is required, unless "pod" names an existing pod');
  } else if (options.container !== undefined) {
    throw conflict("container", 'names a container of an existing "pod", and cannot go with "image"');
  }
  const field = options.network === "none" && fieldBypassingPolicies(options.podTemplate);
  if (field) {
    throw conflict("podTemplate", `sets "${field}", which no policy binds, and cannot go with network: "none"`);
  }
}

function conflict(key: string, problem: string): ConfigError {
  return new ConfigError("config.invalid", `createK8sEnv: Option "${key}" ${problem}.`, { key: [key] });
}
