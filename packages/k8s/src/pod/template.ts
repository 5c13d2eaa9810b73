import { isRecord, type OptionsOf, objectOf, type Rule, refine, show, typeName } from "@execenv/core/adapter";
import { labelsRule } from "@execenv/posix/sandbox";
import { changeCapabilities, isCapabilityChange } from "./capabilities.ts";

/** The name of the container in which commands run. */
export const CONTAINER = "sandbox";

/** For each list in our pod, the field by which entries are matched, as in Kubernetes' strategic merge. */
const MERGE_KEYS: ReadonlyMap<string, string> = new Map([
  ["containers", "name"],
  ["imagePullSecrets", "name"],
  ["volumeMounts", "mountPath"],
  ["volumes", "name"],
]);

/** Annotations with which Multus gives a pod extra network interfaces, to which no NetworkPolicy applies. */
const NETWORK_ANNOTATIONS = ["k8s.v1.cni.cncf.io/networks", "v1.multus-cni.io/default-network"];

const metadataRule: Rule = (metadata) => {
  if (!isRecord(metadata)) return `must be an object, not ${typeName(metadata)}`;
  const reserved = ["name", "generateName", "namespace"].find((key) => metadata[key] !== undefined);
  if (reserved) return `must not set ${show(reserved)}`;
  const problem = metadata.labels === undefined ? undefined : labelsRule(metadata.labels);
  return problem && `has "labels" that ${problem}`;
};

const specRule: Rule = (spec) => {
  if (!isRecord(spec)) return `must be an object, not ${typeName(spec)}`;
  const { containers = [] } = spec;
  if (!Array.isArray(containers) || !containers.every(isRecord)) return 'must have a list of objects as "containers"';
  const stray = containers.find(({ name, image }) => name !== CONTAINER && image === undefined);
  if (stray) return `has a container named ${show(stray.name)} with no image. To change ours, name it "${CONTAINER}"`;
  // A misnamed container looks just like a sidecar, and commands would run without what it sets.
  if (!containers[0] || containers.some(({ name }) => name === CONTAINER)) return undefined;
  const advice = `To change ours, name it "${CONTAINER}". To add a sidecar, list { name: "${CONTAINER}" } beside it`;
  return `has a container named ${show(containers[0].name)}, in which no command would run. ${advice}`;
};

const jsonRule: Rule = (value) => {
  try {
    JSON.stringify(value);
    return undefined;
  } catch {
    return "must be plain JSON, with no cycle or bigint";
  }
};

const templateRules = {
  /** The pod's metadata, without its name and namespace. */
  metadata: metadataRule as Rule<object>,
  /** The pod's specification. */
  spec: specRule as Rule<object>,
};

/** Part of a pod, as in a manifest. Commands run in the container named `sandbox`. `null` removes a field that execenv sets. */
export interface PodTemplate extends OptionsOf<typeof templateRules> {}

export const podTemplateRule: Rule<PodTemplate> = refine(objectOf(templateRules), jsonRule);

/** The first field of the template that gives the pod a network to which no NetworkPolicy applies. */
export function fieldBypassingPolicies({
  metadata,
  spec,
}: {
  metadata?: unknown;
  spec?: unknown;
} = {}): string | undefined {
  if (isRecord(spec) && spec.hostNetwork) return "hostNetwork";
  const annotations = isRecord(metadata) && metadata.annotations;
  return isRecord(annotations) ? NETWORK_ANNOTATIONS.find((name) => annotations[name]) : undefined;
}

/** Objects merge, `null` removes, the lists of `MERGE_KEYS` merge entry by entry, and anything else replaces. */
export function mergeTemplate(ours: unknown, theirs: unknown, field: string = ""): unknown {
  if (theirs === undefined) return ours;
  if (theirs === null) return undefined;
  if (isRecord(ours) && isRecord(theirs)) {
    if (field === "capabilities" && isCapabilityChange(theirs)) return changeCapabilities(ours, theirs);
    const merged = Object.entries(theirs).map(([key, value]) => [key, mergeTemplate(ours[key], value, key)]);
    return { ...ours, ...Object.fromEntries(merged) };
  }
  const key = MERGE_KEYS.get(field);
  if (!key || !Array.isArray(ours) || !Array.isArray(theirs) || !theirs.every(isRecord)) return theirs;
  const merged = [...(ours as Record<string, unknown>[])];
  for (const entry of theirs) {
    const index = merged.findIndex((other) => other[key] === entry[key]);
    if (index < 0) merged.push(entry);
    // A volume can have only one source, so the template's volume replaces ours instead of merging.
    else merged[index] = field === "volumes" ? entry : (mergeTemplate(merged[index], entry) as typeof entry);
  }
  return merged;
}
