import type { OptionSchema } from "./lane-type.ts";

export const k8s: OptionSchema = { options: { image: "string", kubeconfig: "localPath", namespace: "string" } };
