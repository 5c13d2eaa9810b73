import type { CommonOptions, ExecutionEnv, Target } from "@execenv/core";

/** What only the owner of a target can do to it. A case whose hook is missing is a reported skip. */
export interface FaultHooks {
  /** Breaks this env's link to its target, and no other env's. The target lives on and can be reached again. */
  cutTransport?: ((env: ExecutionEnv) => unknown) | undefined;
  /** Makes this env's link go silent without closing it, and gives a function that lets traffic flow again. */
  stallTransport?: ((env: ExecutionEnv) => Promise<() => unknown> | (() => unknown)) | undefined;
  /** Removes this env's sandbox from outside. */
  loseEnvironment?: ((env: ExecutionEnv) => unknown) | undefined;
  /** Gives an empty, writable folder on the target, on a file system of its own of about 1 MiB. */
  smallDisk?: ((env: ExecutionEnv) => Promise<string> | string) | undefined;
}

/** Options of {@link createConformance}. */
export interface ConformanceOptions {
  /** Makes a new env, not yet connected, with these options laid over its own. The suite destroys each one. */
  create: (options: CommonOptions) => ExecutionEnv | Promise<ExecutionEnv>;
  faults?: FaultHooks | undefined;
  /** What reports call the thing under test, such as a lane's name. The env's `kind` by default. */
  name?: string | undefined;
  /** How long a case may take before it fails. 60 s by default; a slow case gets its own waiting time on top. */
  deadlineMs?: number | undefined;
}

/** One check of the contract. */
export interface ConformanceCase {
  /** `group.name`. It is stable: an id is never reused for another check. */
  readonly id: string;
  /** What must be true, as a sentence. */
  readonly title: string;
  /** The part of the contract that says so. */
  readonly clause: string;
  /** Whether it may take over a minute, and so runs only when asked for. */
  readonly slow: boolean;
}

/** How a case ended. */
export interface CaseResult extends ConformanceCase {
  readonly status: "passed" | "failed" | "skipped";
  /** Why it failed or was skipped. It may hold any text from the target, which the reporters escape. */
  readonly message?: string;
  /** It is one of the expected failures, and it ran. It is then `skipped` if it failed, and `failed` if it passed. */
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
  /** Whether the run was aborted. The cases that it did not finish are skips. */
  readonly aborted: boolean;
  /** In ISO 8601. */
  readonly startedAt: string;
  readonly durationMs: number;
  readonly counts: { readonly passed: number; readonly failed: number; readonly skipped: number };
  /** In the order of {@link ConformanceSuite.cases}. */
  readonly results: readonly CaseResult[];
}

/** Picks cases: by a part of the id, by a pattern for it, by any of several parts, or by a function. */
export type CaseFilter = string | RegExp | readonly string[] | ((conformanceCase: ConformanceCase) => boolean);

/** The ids of cases that are known to fail, each with the reason, which may be empty. */
export type ExpectedFailures = Readonly<Record<string, string>>;

/** Options of {@link ConformanceSuite.open}. */
export interface SessionOptions {
  /** Run the slow cases too. Otherwise they are reported skips. */
  slow?: boolean | undefined;
  /** These do not fail the run, unless they pass. An id that no case has is a `ConfigError`. */
  expectedFailures?: ExpectedFailures | undefined;
  /** Ends the cases under way, which still clean up. */
  abortSignal?: AbortSignal | undefined;
}

/** Options of {@link ConformanceSuite.run}. */
export interface RunOptions extends SessionOptions {
  /** Other cases are left out of the report. One that picks nothing is a `ConfigError`. */
  filter?: CaseFilter | undefined;
  /** How many cases run at once. 6 by default. */
  concurrency?: number | undefined;
  /** Gets each result as its case ends. If it throws, the run cleans up and rejects with that error. */
  onResult?: ((result: CaseResult) => void) | undefined;
}

/** Runs cases one by one, for a test runner. Those that need no env of their own share one. */
export interface ConformanceSession {
  /** Calls may overlap. It rejects only for an unknown id. */
  run(id: string): Promise<CaseResult>;
  /** Destroys the shared env. Call it when every `run` has ended. */
  close(): Promise<void>;
}

/** The cases, bound to one way of making envs. */
export interface ConformanceSuite {
  readonly cases: readonly ConformanceCase[];
  /** Runs the cases. A failing case, or an env that throws or hangs, is in the report; bad options reject. */
  run(options?: RunOptions): Promise<ConformanceReport>;
  /** Starts a session. It does no I/O until the first case. */
  open(options?: SessionOptions): ConformanceSession;
}
