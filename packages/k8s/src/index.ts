export { createK8sEnv } from "./create-k8s-env.ts";
export type { K8sOptions } from "./options.ts";
export type { PodTemplate } from "./pod/template.ts";
