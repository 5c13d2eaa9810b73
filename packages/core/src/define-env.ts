import { createBackgroundCalls } from "./background/background-calls.ts";
import { exec } from "./commands/exec.ts";
import { execStream } from "./commands/exec-stream.ts";
import type { EnvImplementation } from "./contract/backend.ts";
import type { CommonOptions } from "./contract/common-options.ts";
import { commonOptionRules, commonOptionsOf } from "./contract/common-options.ts";
import type { ExecutionEnv } from "./contract/execution-env.ts";
import type { FileSystem } from "./contract/file-system.ts";
import type { EnvResult } from "./contract/results.ts";
import { toRemoteError } from "./convert-errors.ts";
import { supports } from "./features.ts";
import { createChangeCalls } from "./files/change-calls.ts";
import type { FileAccess } from "./files/file-call.ts";
import { filesWithoutSymlinks } from "./files/pinned/backend.ts";
import { createReadCalls } from "./files/read-calls.ts";
import { effectiveValue, splitCdPath } from "./life-cycle/connection.ts";
import { LifeCycle } from "./life-cycle/life-cycle.ts";
import { checkResume, suspend } from "./life-cycle/suspend.ts";
import { checkOptions, checkSignal } from "./options/check.ts";
import { anchorPath, startsAtHome } from "./paths/anchor.ts";
import { pathRules } from "./paths/rules.ts";
import { forwardPort } from "./ports/forward-port.ts";
import { err, ok } from "./result.ts";

/**
 * Builds an env from what only an adapter can know. It adds all that adapters would repeat: argument checks, `~` and
 * `cwd`, connect on first use, `init`, the home rule, timeouts and output limits, never throwing, the order of
 * `destroy`, and the calls that derive from others. It does no I/O, and throws `ConfigError` for a bad common option.
 */
export function defineEnv(implementation: EnvImplementation): ExecutionEnv {
  const { kind, known } = implementation;
  const options = checkedOptions(implementation);
  const life = new LifeCycle(implementation, options);
  const context = { life, execTimeoutMs: options.execTimeoutMs };
  const destroy = (): Promise<void> => life.destroy();
  const background = createBackgroundCalls(life);

  async function answer<T>(work: () => Promise<T>): EnvResult<T> {
    try {
      return ok(await work());
    } catch (thrown) {
      life.notice(thrown);
      return err(toRemoteError(thrown));
    }
  }

  return {
    kind,
    canonicalPathAuthoritative: implementation.canonicalPathAuthoritative ?? false,
    get cwd() {
      return life.connection?.cwd ?? cwdBeforeConnect(options, known);
    },
    get homeDir() {
      return life.connection ? life.connection.homeDir : options.homeDir;
    },
    get cdPath() {
      return life.connection?.cdPath ?? cdPathBeforeConnect(options, known);
    },
    get target() {
      return life.connection && { ...life.connection.backend.target };
    },
    supports: (feature) => supports(implementation, life.connection?.backend, feature),

    connect: (abortSignal) =>
      answer(async () => {
        checkSignal(abortSignal);
        return structuredClone((await life.connect(abortSignal)).backend.handle);
      }),
    forwardPort: (port, callOptions) => answer(() => forwardPort(life, port, callOptions)),
    suspend: (abortSignal) => answer(() => suspend(life, background.note, abortSignal)),
    destroy,
    [Symbol.asyncDispose]: destroy,

    ...createFileCalls({ life, filesOf: (backend) => backend.files }),
    withoutSymlinks: () => createFileCalls({ life, filesOf: filesWithoutSymlinks }),
    exec: (command, callOptions) => exec(context, command, callOptions),
    execStream: (command, callOptions) => execStream(context, command, callOptions),
    ...background.calls,
  };
}

function createFileCalls(access: FileAccess): FileSystem {
  return { ...createReadCalls(access), ...createChangeCalls(access) };
}

/** A checked copy of the common options, which later changes to the caller's object do not reach. */
function checkedOptions(implementation: EnvImplementation): CommonOptions {
  const { kind, options = {} } = implementation;
  const common = commonOptionsOf(options);
  checkOptions(`The ${kind} env`, common, commonOptionRules);
  if (common.resume) checkResume(implementation, common.resume);
  return { ...common, env: { ...common.env } };
}

function cwdBeforeConnect({ cwd, homeDir }: CommonOptions, known: EnvImplementation["known"]): string {
  if (cwd === undefined) return known?.cwd ?? ".";
  const rules = pathRules(known?.pathStyle ?? "posix");
  const base = startsAtHome(cwd, rules) ? homeDir : known?.cwd;
  return base === undefined ? cwd : anchorPath(cwd, { rules, cwd: base, homeDir });
}

function cdPathBeforeConnect({ env, init }: CommonOptions, known: EnvImplementation["known"]): ExecutionEnv["cdPath"] {
  const settled = env?.CDPATH !== undefined || (known !== undefined && "cdPath" in known && !init);
  return settled ? splitCdPath(effectiveValue("CDPATH", known?.cdPath, env)) : "unknown";
}
