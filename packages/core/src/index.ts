export type * from "./contract/backend.ts";
export type * from "./contract/command-backend.ts";
export type { CommonOptions, Logger } from "./contract/common-options.ts";
export type * from "./contract/execution-env.ts";
export type * from "./contract/file-backend.ts";
export type * from "./contract/file-system.ts";
export type * from "./contract/output.ts";
export type * from "./contract/results.ts";
export type * from "./contract/shell.ts";
export { defineEnv } from "./define-env.ts";
export {
  type CommonErrorCode,
  ConfigError,
  type ConfigErrorCode,
  EnvError,
  type EnvErrorJson,
  type ErrorDetails,
  ExecutionError,
  type ExecutionErrorCode,
  FileError,
  type FileErrorCode,
  RemoteExecutionError,
} from "./errors.ts";
export { type PathRules, pathRules } from "./paths/rules.ts";
export { type LinkProbe, walkSymlinkChain } from "./paths/symlink-chain.ts";
export { err, ok, type Result, unwrap } from "./result.ts";
export { type WrapOptions, wrapEnv } from "./wrap-env.ts";
