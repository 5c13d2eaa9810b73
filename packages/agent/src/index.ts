export { createTools, type EnvSource, type ToolsOptions } from "./create-tools.ts";
export type * from "./tool.ts";
