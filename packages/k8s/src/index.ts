export { createK8sEnv } from "./create-k8s-env.ts";
export type { K8sOptions, PodTemplate } from "./options.ts";
