import type { Output } from "./contract/output.ts";

/** The codes that any call can fail with. Packages add their own under a prefix, such as `device.offline`. */
export type CommonErrorCode =
  | "connect_failed"
  | "auth_failed"
  | "host_key_unknown"
  | "host_key_changed"
  | "transport_lost"
  | "environment_lost"
  | "home_mismatch"
  | "destroyed"
  | "policy_denied"
  | "aborted"
  | "invalid"
  | "not_supported"
  | "unknown"
  | (string & {});

/** The codes of a file call. */
export type FileErrorCode =
  | CommonErrorCode
  | "not_found"
  | "permission_denied"
  | "not_directory"
  | "is_directory"
  | "not_regular_file"
  | "already_exists"
  | "not_empty"
  | "symlink_loop"
  | "path_changed"
  | "name_too_long"
  | "no_space"
  | "read_only"
  | "too_large";

/** The codes of a command. A non-zero exit is not among them: it is a result. */
export type ExecutionErrorCode =
  CommonErrorCode | "timeout" | "spawn_error" | "shell_unavailable" | "callback_error" | "not_found";

/** The codes of bad options or configuration. */
export type ConfigErrorCode = "config.invalid" | `config.${string}`;

/** The fields of an error besides its code and message. */
export interface ErrorDetails {
  /** By default, true for `connect_failed` and `transport_lost` only. */
  retryable?: boolean | undefined;
  /** False by default. */
  mayHaveRun?: boolean | undefined;
  reason?: string | undefined;
  cause?: unknown;
}

/** An error as plain data. Of a cause, only the text is kept. */
export interface EnvErrorJson {
  name: string;
  code: string;
  message: string;
  retryable: boolean;
  mayHaveRun: boolean;
  reason?: string | undefined;
  cause?: string | undefined;
  path?: string | undefined;
  partial?: Output | undefined;
  key?: readonly string[] | undefined;
}

const BRAND = Symbol.for("execenv.error");

/** The base of every error. Callers decide by `code` and `reason`, never by the message. */
export class EnvError extends Error {
  override readonly name: string = "EnvError";
  readonly code: string;
  /** Whether the same call could succeed later, unchanged. Check `mayHaveRun` before sending it again. */
  readonly retryable: boolean;
  /** Whether the call may have had an effect on the target. */
  readonly mayHaveRun: boolean;
  /** A more specific cause, where one is known: `idle`, `oom`, `no_shell`, … More may be added. */
  declare readonly reason?: string;

  constructor(code: string, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.retryable = details.retryable ?? (code === "connect_failed" || code === "transport_lost");
    this.mayHaveRun = details.mayHaveRun ?? false;
    if (details.reason !== undefined) this.reason = details.reason;
  }

  /** Makes `instanceof` work even when a program has loaded two copies of this package. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    const brand: unknown = Object.getOwnPropertyDescriptor(this.prototype, BRAND)?.value;
    if (typeof value !== "object" || value === null) return false;
    if (brand === undefined) return Object.prototype.isPrototypeOf.call(this.prototype, value);
    return BRAND in value && (brand === "EnvError" || value[BRAND] === brand);
  }

  /** Rebuilds an error from what `JSON.stringify` made of it, as an instance of its own class. */
  static fromJSON(json: EnvErrorJson): EnvError {
    switch (json.name) {
      case "RemoteExecutionError":
        return new RemoteExecutionError(json.code, json.message, json);
      case "FileError":
        return new FileError(json.code, json.message, json);
      case "ExecutionError":
        return new ExecutionError(json.code, json.message, json);
      case "ConfigError":
        return new ConfigError(json.code as ConfigErrorCode, json.message, json);
      default:
        return new EnvError(json.code, json.message, json);
    }
  }

  toJSON(): EnvErrorJson {
    const { name, code, message, retryable, mayHaveRun, reason } = this;
    const cause = this.cause === undefined ? undefined : messageOf(this.cause);
    return { name, code, message, retryable, mayHaveRun, reason, cause };
  }
}

/** A failure of the env itself, or of the connection to its target. */
export class RemoteExecutionError extends EnvError {
  override readonly name: string = "RemoteExecutionError";
  declare readonly code: CommonErrorCode;
}

/** A failure of a file call. */
export class FileError extends EnvError {
  override readonly name: string = "FileError";
  declare readonly code: FileErrorCode;
  /** The path of the call: absolute, or as it was given if the call failed before `cwd` and `~` could be applied. */
  readonly path: string;

  constructor(code: FileErrorCode, message: string, details: ErrorDetails & { path?: string | undefined } = {}) {
    super(code, message, details);
    this.path = details.path ?? "";
  }

  override toJSON(): EnvErrorJson {
    return { ...super.toJSON(), path: this.path };
  }
}

/** A command that could not start, or whose exit status is not known. */
export class ExecutionError extends EnvError {
  override readonly name: string = "ExecutionError";
  declare readonly code: ExecutionErrorCode;
  /** The output that `exec` had collected so far. Empty for `execStream`, whose reader has already received it. */
  readonly partial: Output;

  constructor(
    code: ExecutionErrorCode,
    message: string,
    details: ErrorDetails & { partial?: Output | undefined } = {},
  ) {
    super(code, message, details);
    this.partial = details.partial ?? { stdout: "", stderr: "", dropped: {} };
  }

  override toJSON(): EnvErrorJson {
    return { ...super.toJSON(), partial: this.partial };
  }
}

/** Bad options or configuration. Factories throw it, before any I/O. */
export class ConfigError extends EnvError {
  override readonly name: string = "ConfigError";
  declare readonly code: ConfigErrorCode;
  /** The path of the invalid key, such as `["env", "PATH"]`. Empty if no single key is at fault. */
  readonly key: readonly string[];

  constructor(
    code: ConfigErrorCode,
    message: string,
    details: ErrorDetails & { key?: readonly string[] | undefined } = {},
  ) {
    super(code, message, details);
    this.key = details.key ?? [];
  }

  override toJSON(): EnvErrorJson {
    return { ...super.toJSON(), key: this.key };
  }
}

for (const [name, type] of Object.entries({ EnvError, RemoteExecutionError, FileError, ExecutionError, ConfigError })) {
  Object.defineProperty(type.prototype, BRAND, { value: name });
}

/** The message of an `Error`, or any other thrown value as a string. */
export function messageOf(thrown: unknown): string {
  if (thrown instanceof Error) return thrown.message;
  try {
    return String(thrown);
  } catch {
    return "an unprintable value";
  }
}
