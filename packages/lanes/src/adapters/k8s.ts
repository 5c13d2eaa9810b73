import { WORKSPACE } from "@execenv/posix/sandbox";
import type { Options } from "../config/options.ts";
import type { Traits } from "./lane-type.ts";
import { entriesOf, touchesCwd } from "./workspaces.ts";

const LABEL_WORD = /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i;
const LABEL_PREFIX = /^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?\//;

export const k8s: Traits = {
  options: {
    image: "string",
    pod: "string",
    container: "string",
    namespace: "string",
    kubeconfig: "localPath",
    context: "string",
    user: ["string", "number"],
    resources: "any",
    runtimeClassName: "string",
    serviceAccountName: "string",
    imagePullSecrets: "strings",
    labels: "variables",
    network: "string",
    verifyNetwork: "boolean",
    readOnlyRoot: "boolean",
    cache: "any",
    podTemplate: "any",
    startTimeoutMs: "number",
    keepAliveMs: "number",
  },
  attachOption: "pod",
  cacheKeys: ["path", "size", "storageClassName"],
  scratchpad: "tmp",
  labelProblem: (name, value) =>
    LABEL_WORD.test(name.replace(LABEL_PREFIX, "")) && (value === "" || LABEL_WORD.test(value))
      ? undefined
      : 'does not suit Kubernetes, where a name or a value has up to 63 letters, digits, ".", "_" and "-", and starts and ends with a letter or a digit',
  ownsWorkspace({ pod, cwd, cache, podTemplate }) {
    const { volumes, containers } = Object(Object(podTemplate).spec) as Options;
    const ours = entriesOf(containers).find(({ name }) => name === "sandbox");
    const mounts = [{ name: "workspace", mountPath: WORKSPACE }, ...entriesOf(ours?.volumeMounts)];
    const isLasting = (name: unknown): boolean =>
      entriesOf(volumes).some((volume) => volume.name === name && !volume.emptyDir && !volume.ephemeral);
    const lasting = [
      ...mounts.filter(({ name }) => isLasting(name)).map(({ mountPath }) => mountPath),
      ...entriesOf(cache && [cache]).map(({ path }) => path),
    ];
    return pod === undefined && !touchesCwd(lasting, cwd);
  },
};
