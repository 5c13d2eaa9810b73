import type { CommonOptions, ExecutionEnv, Target } from "@execenv/core";

/** Faults that only the target's owner can inject. A case that needs a missing hook is reported as skipped. */
export interface FaultHooks {
  /** Breaks this env's connection, and no other env's. The target must keep running and accept a new connection. */
  cutTransport?: ((env: ExecutionEnv) => unknown) | undefined;
  /** Stops all traffic on this env's connection without closing it. Returns a function that resumes the traffic. */
  stallTransport?: ((env: ExecutionEnv) => Promise<() => unknown> | (() => unknown)) | undefined;
  /** Removes this env's sandbox from outside. */
  loseEnvironment?: ((env: ExecutionEnv) => unknown) | undefined;
  /** Returns an empty, writable folder on the target, on a separate file system of about 1 MiB. */
  smallDisk?: ((env: ExecutionEnv) => Promise<string> | string) | undefined;
}

/** Options of {@link createConformance}. */
export interface ConformanceOptions {
  /** Creates an env that is not yet connected, with `options` overriding your own. The suite destroys each env. */
  create: (options: CommonOptions) => ExecutionEnv | Promise<ExecutionEnv>;
  faults?: FaultHooks | undefined;
  /** The name shown in reports, such as a lane's name. The env's `kind` by default. */
  name?: string | undefined;
  /** How long a case may take before it fails. 60 s by default. Slow cases get extra time. */
  deadlineMs?: number | undefined;
}

/** One check of the contract. */
export interface ConformanceCase {
  /** `group.name`. It is stable: an id is never reused for another check. */
  readonly id: string;
  /** What must be true, as a sentence. */
  readonly title: string;
  /** The clause of the contract that the case checks. */
  readonly clause: string;
  /** Whether it may take over a minute, and so runs only when asked for. */
  readonly slow: boolean;
}

/** How a case ended. */
export interface CaseResult extends ConformanceCase {
  readonly status: "passed" | "failed" | "skipped";
  /** Why it failed or was skipped. It may hold any text from the target, which the reporters escape. */
  readonly message?: string;
  /** Set if the case ran and is an expected failure. `status` is then `skipped` if it failed, else `failed`. */
  readonly expectedToFail?: true;
  readonly durationMs: number;
}

/** The outcome of a run, as plain JSON. */
export interface ConformanceReport {
  /** The version of this format. */
  readonly version: 1;
  readonly name: string;
  /** Absent if no env could connect. */
  readonly target?: Target;
  /** Whether the run reached its end with no failure. */
  readonly ok: boolean;
  /** Whether the run was aborted. Unfinished cases are then reported as skipped. */
  readonly aborted: boolean;
  /** In ISO 8601. */
  readonly startedAt: string;
  readonly durationMs: number;
  readonly counts: { readonly passed: number; readonly failed: number; readonly skipped: number };
  /** In the order of {@link ConformanceSuite.cases}. */
  readonly results: readonly CaseResult[];
}

/** Selects cases by a substring of the id, a pattern for the id, any of several substrings, or a predicate. */
export type CaseFilter = string | RegExp | readonly string[] | ((conformanceCase: ConformanceCase) => boolean);

/** The ids of cases that are known to fail, each with the reason, which may be empty. */
export type ExpectedFailures = Readonly<Record<string, string>>;

/** Options of {@link ConformanceSuite.open}. */
export interface RunnerOptions {
  /** Run the slow cases too. Otherwise they are reported as skipped. */
  slow?: boolean | undefined;
  /** Cases that may fail without failing the run, but must not pass. An unknown id is a `ConfigError`. */
  expectedFailures?: ExpectedFailures | undefined;
  /** Stops the running cases. They still clean up. */
  abortSignal?: AbortSignal | undefined;
}

/** Options of {@link ConformanceSuite.run}. */
export interface RunOptions extends RunnerOptions {
  /** Cases that do not match are left out of the report. A filter that matches no case is a `ConfigError`. */
  filter?: CaseFilter | undefined;
  /** How many cases run at once. 6 by default. */
  concurrency?: number | undefined;
  /** Called as each case ends. If it throws, the run cleans up and rejects with that error. */
  onResult?: ((result: CaseResult) => void) | undefined;
}

/** Runs single cases, for integration with a test framework. Cases share one env unless they need their own. */
export interface CaseRunner {
  /** Runs one case. Calls may overlap. It rejects only for an unknown id. */
  run(id: string): Promise<CaseResult>;
  /** Destroys the shared env. Call it when every `run` has ended. */
  close(): Promise<void>;
}

/** The conformance cases, together with the function that creates the envs to test. */
export interface ConformanceSuite {
  readonly cases: readonly ConformanceCase[];
  /** Runs the cases. Failures, including an env that throws or hangs, go into the report. Invalid options reject. */
  run(options?: RunOptions): Promise<ConformanceReport>;
  /** Returns a runner for single cases. It does no I/O until the first case runs. */
  open(options?: RunnerOptions): CaseRunner;
}
