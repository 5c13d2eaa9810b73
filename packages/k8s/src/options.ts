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
import { podTemplateRule, unboundNetwork } from "./pod/template.ts";
import { userRule } from "./pod/user.ts";

export const DEFAULT_NAMESPACE: string = "sandboxes";
export const DEFAULT_KEEP_ALIVE_MS: number = 15_000;

/** Part of a pod, as in a manifest. Our container is named `sandbox`, and `null` removes a field of ours. */
export interface PodTemplate {
  metadata?: object | undefined;
  spec?: object | undefined;
}

/** Options of {@link createK8sEnv}. Give `image` or `pod`. */
export interface K8sOptions extends CommonOptions {
  /** Creates a pod from this image. Its entry point is replaced, and commands start in an empty `/workspace`. */
  image?: string | undefined;
  /** Attaches to this pod, and never deletes it. */
  pod?: string | undefined;
  /** The container of `pod`. By default, the one that `kubectl exec` would enter. */
  container?: string | undefined;
  /** `sandboxes` by default, whatever the context says. */
  namespace?: string | undefined;
  /** The only kubeconfig to read. By default `$KUBECONFIG`, or else `~/.kube/config`, or else the in-cluster account. */
  kubeconfig?: string | undefined;
  /** By default, the kubeconfig's current one. */
  context?: string | undefined;
  /** Who runs commands in a new pod: a uid, or `"uid:gid"`. By default, the image's user. */
  user?: string | number | undefined;
  /** Limits, and so also requests: cores as in `0.5` or `"500m"`, and bytes or a size such as `"2Gi"`. */
  resources?: { cpu?: number | string | undefined; memory?: number | string | undefined } | undefined;
  /** A stronger sandbox that the cluster offers, such as gVisor or Kata. */
  runtimeClassName?: string | undefined;
  /** The pod's account. Its token is not mounted. */
  serviceAccountName?: string | undefined;
  /** Names of secrets in the namespace that hold registry credentials. */
  imagePullSecrets?: readonly string[] | undefined;
  /** Added to those that say who owns the pod. */
  labels?: Readonly<Record<string, string>> | undefined;
  /** Creates a NetworkPolicy that allows no traffic. The connect fails unless a canary pod shows that it is enforced. */
  network?: "none" | undefined;
  /** `false` skips the canary of `network: "none"`, and so accepts a pod that may have a network. True by default. */
  verifyNetwork?: boolean | undefined;
  /** Leaves only `/workspace`, `/tmp` and `/dev/shm` writable. */
  readOnlyRoot?: boolean | undefined;
  /** A volume claim that outlives the pod. A new one has `size`, 10Gi by default, and the class that is given or the default one. */
  cache?: (CacheVolume & { size?: number | string | undefined; storageClassName?: string | undefined }) | undefined;
  /** Merged over our pod, last. */
  podTemplate?: PodTemplate | undefined;
  /** How long the pod may take to run. 5 minutes by default. If it is set, a pod that fits on no node waits for one. */
  startTimeoutMs?: number | undefined;
  /** The time between pings on a quiet connection. It is given up after three with no answer. 15 s by default. */
  keepAliveMs?: number | undefined;
}

const nameRule = (pattern: RegExp, characters: string): Rule =>
  expecting(`a Kubernetes name, of ${characters}`, (value) => typeof value === "string" && pattern.test(value));

const shortName = nameRule(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, 'up to 63 lower-case letters, digits and "-"');
const longName = nameRule(/^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/, 'lower-case letters, digits, "-" and "."');

const newPodRules = {
  image: (value) => rules.text(value) ?? (/\s/.test(value as string) ? "must not contain a space" : undefined),
  user: userRule,
  resources: objectOf({ cpu: cpuRule, memory: memoryRule }),
  runtimeClassName: longName,
  serviceAccountName: longName,
  imagePullSecrets: rules.listOf(longName),
  labels: labelsRule,
  network: rules.oneOf("none"),
  verifyNetwork: rules.boolean,
  readOnlyRoot: rules.boolean,
  cache: objectOf({ ...cacheRules, size: memoryRule, storageClassName: longName }, ["name", "path"]),
  podTemplate: podTemplateRule,
} satisfies Partial<Rules<K8sOptions>>;

export const k8sOptionRules: Rules<K8sOptions> = {
  ...commonOptionRules,
  ...newPodRules,
  pod: longName,
  container: shortName,
  namespace: shortName,
  // Content that was given in place of its path must not reach a message.
  kubeconfig: (value) =>
    rules.path(value) ?? (/\n|^\s*\{/.test(value as string) ? "must be a path, not a file's content" : undefined),
  context: rules.text,
  startTimeoutMs: rules.duration,
  keepAliveMs: rules.duration,
};

/** Throws a `ConfigError` for options that cannot work. */
export function checkK8sOptions(options: K8sOptions): void {
  checkOptions("createK8sEnv", options, k8sOptionRules);
  if (options.pod !== undefined) {
    const unfit = Object.entries(options).find(([key, value]) => value !== undefined && key in newPodRules)?.[0];
    if (unfit) throw conflict(unfit, 'is for a new pod, and cannot go with "pod", which attaches to an existing one');
  } else if (options.image === undefined) {
    throw conflict("image", 'is required, unless "pod" names an existing pod');
  } else if (options.container !== undefined) {
    throw conflict("container", 'names a container of an existing "pod", and cannot go with "image"');
  }
  const opening = options.network === "none" && unboundNetwork(options.podTemplate);
  if (opening) {
    throw conflict("podTemplate", `sets "${opening}", which no policy binds, and cannot go with network: "none"`);
  }
}

function conflict(key: string, problem: string): ConfigError {
  return new ConfigError("config.invalid", `createK8sEnv: Option "${key}" ${problem}.`, { key: [key] });
}
