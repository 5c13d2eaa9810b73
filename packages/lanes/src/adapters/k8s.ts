import type { OptionSchema } from "./lane-type.ts";

export const k8s: OptionSchema = {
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
    readOnlyRoot: "boolean",
    podTemplate: "any",
    startTimeoutMs: "number",
    keepAliveMs: "number",
  },
};
