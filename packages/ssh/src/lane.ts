import type { LaneDeclaration } from "@execenv/core/internal";
import { sshOptionRules } from "./options.ts";

export const lane = {
  options: sshOptionRules,
  variables: { paths: ["SSH_AUTH_SOCK"] },
  scratchpad: "tmp",
} satisfies LaneDeclaration;
