import { isAbsolute } from "node:path";
import { rules } from "@execenv/core/adapter";
import type { LaneDeclaration } from "@execenv/core/internal";
import { type HostOptions, hostOptionRules } from "./options.ts";

export const lane: LaneDeclaration<HostOptions> = {
  options: hostOptionRules,
  // With a workspace, a relative cwd is inside the workspace. Otherwise it starts at the configuration file's folder.
  optionsGiven: (names) => ({ cwd: names.includes("workspaceBase") ? rules.path : rules.localPath }),
  variables: {},
  inheritsVariables: true,
  isThisMachine: true,
  ownsWorkspace: ({ workspaceBase, cwd = "." }) =>
    workspaceBase !== undefined && !/^[/~]|(^|\/)\.\.(\/|$)/.test(String(cwd)),
  hasNewWorkspace: ({ workspaceBase, cwd = "." }) =>
    workspaceBase !== undefined && !isAbsolute(String(cwd)) && !/^~(\/|$)/.test(String(cwd)),
};
