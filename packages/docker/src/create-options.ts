import { isRecord, nearest, objectOf, type Rule, rules, show, typeName } from "@execenv/core/adapter";
import { anything, checkedBy, type RuleSet } from "@execenv/core/internal";
import { labelsRule } from "@execenv/posix/sandbox";

/** Rules for fields that execenv neither reads nor merges. The daemon refuses a value of the wrong type. */
function unchecked(names: string): RuleSet {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, anything]));
}

function orNull(rule: Rule): Rule {
  return (value) => (value === null ? undefined : rule(value));
}

const object: Rule = (value) => (isRecord(value) ? undefined : `must be an object, not ${typeName(value)}`);
const strings = rules.listOf(rules.string);
const mountExtras = unchecked("Type Source ReadOnly Consistency BindOptions VolumeOptions TmpfsOptions ImageOptions");

/** The fields of `HostConfig`, in all supported versions of the Engine API. */
const HOST_FIELDS: RuleSet = {
  Binds: orNull(strings),
  CapAdd: orNull(strings),
  CapDrop: orNull(strings),
  Mounts: orNull(rules.listOf(objectOf({ ...mountExtras, Target: rules.text }, ["Target"]))),
  ReadonlyRootfs: orNull(rules.boolean),
  SecurityOpt: orNull(strings),
  Tmpfs: orNull(object),
  ...unchecked(`Annotations AutoRemove BlkioDeviceReadBps BlkioDeviceReadIOps BlkioDeviceWriteBps BlkioDeviceWriteIOps
    BlkioWeight BlkioWeightDevice Cgroup CgroupParent CgroupnsMode ConsoleSize ContainerIDFile CpuCount CpuPercent
    CpuPeriod CpuQuota CpuRealtimePeriod CpuRealtimeRuntime CpuShares CpusetCpus CpusetMems DeviceCgroupRules
    DeviceRequests Devices Dns DnsOptions DnsSearch ExtraHosts GroupAdd IOMaximumBandwidth IOMaximumIOps Init IpcMode
    Isolation KernelMemory KernelMemoryTCP Links LogConfig MaskedPaths Memory MemoryReservation MemorySwap
    MemorySwappiness NanoCpus NetworkMode OomKillDisable OomScoreAdj PidMode PidsLimit PortBindings Privileged
    PublishAllPorts ReadonlyPaths RestartPolicy Runtime ShmSize StorageOpt Sysctls UTSMode Ulimits UsernsMode
    VolumeDriver VolumesFrom`),
};

const TOP_FIELDS: RuleSet = {
  name: rules.text,
  platform: rules.text,
  Env: orNull(strings),
  Healthcheck: orNull(objectOf(unchecked("Test Interval Timeout Retries StartPeriod StartInterval"))),
  HostConfig: checkedBy(objectOf(HOST_FIELDS), object),
  Image: () => 'must not be set; that is the option "image"',
  Labels: labelsRule,
  Volumes: orNull(object),
  WorkingDir: () => 'must not be set; only /workspace is made writable. To start elsewhere, use the option "cwd"',
  ...unchecked(`ArgsEscaped AttachStderr AttachStdin AttachStdout Cmd Domainname Entrypoint ExposedPorts Hostname
    MacAddress NetworkDisabled NetworkingConfig OnBuild OpenStdin Shell StdinOnce StopSignal StopTimeout Tty User`),
};

/**
 * The rule of `createOptions`. Names must be exact: the daemon ignores a field that it does not know, and a name that
 * differs only in case would replace the field that execenv sets.
 */
export const createOptionsRule: Rule<Readonly<Record<string, unknown>>> = checkedBy(objectOf(TOP_FIELDS), (value) => {
  if (!isRecord(value)) return object(value);
  const problem = problemIn(value, TOP_FIELDS, "") ?? problemIn(value.HostConfig ?? {}, HOST_FIELDS, "HostConfig.");
  if (problem) return problem;
  if (value.Cmd !== undefined && value.Entrypoint === undefined)
    return 'has "Cmd", which our pid 1 would not run. Start the program with exec, or set "Entrypoint" too';
  try {
    JSON.stringify(value);
    return undefined;
  } catch {
    return "must be plain JSON";
  }
});

function problemIn(given: object, fields: RuleSet, prefix: string): string | undefined {
  for (const [name, value] of Object.entries(given)) {
    const rule = Object.hasOwn(fields, name) ? fields[name] : undefined;
    if (!rule) return `has ${show(prefix + name)}, which is not a field of the Engine API. ${adviceFor(name)}`;
    const problem = value === undefined ? undefined : rule(value);
    if (problem) return `has ${show(prefix + name)}, which ${problem}`;
  }
  return undefined;
}

function adviceFor(name: string): string {
  const meant = nearest(name, Object.keys({ ...TOP_FIELDS, ...HOST_FIELDS }));
  if (meant === undefined) return "Its reference lists them under POST /containers/create";
  return `Did you mean ${show(Object.hasOwn(TOP_FIELDS, meant) ? meant : `HostConfig.${meant}`)}?`;
}
