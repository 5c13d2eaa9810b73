import type { LaneDeclaration } from "@execenv/core/internal";
import { type SshOptions, sshOptionRules } from "./options.ts";

export const lane: LaneDeclaration<SshOptions> = {
  options: sshOptionRules,
  variables: { paths: ["SSH_AUTH_SOCK"] },
  scratchpad: "tmp",
};
