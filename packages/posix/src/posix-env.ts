import { type CommonOptions, defineEnv, type ExecutionEnv } from "@execenv/core";
import {
  type Backend,
  checkOptions,
  commonOptionRules,
  type OpenContext,
  type Rules,
  rules,
  untilAborted,
} from "@execenv/core/adapter";
import { createCommandBackend } from "./commands/command-backend.ts";
import { Processes } from "./commands/processes.ts";
import { createFileBackend } from "./files/file-backend.ts";
import { PINNED } from "./files/reach.ts";
import { Lease } from "./lease/lease.ts";
import { termsOf } from "./lease/terms.ts";
import { Link } from "./link.ts";
import { createPortBackend } from "./ports/port-backend.ts";
import { readNote, Tenancy, tempNameOf } from "./tenancy.ts";
import type { Provision } from "./transport.ts";

/** Options of {@link createPosixEnv}. */
export interface PosixEnvOptions extends CommonOptions {
  /** The adapter's name, which becomes the env's `kind`. */
  kind: string;
  provision: Provision;
  /** Whether the target is a sandbox, as `supports("isolation")` reports. False by default. */
  isolated?: boolean | undefined;
  /** `pty` if the transport's channels can have a terminal, and `suspend` if the provision will offer that. */
  features?: readonly ("pty" | "suspend")[] | undefined;
}

type OpenOptions = Pick<PosixEnvOptions, "shell" | "isolated" | "resume"> & { pty: boolean };

const optionRules: Rules<PosixEnvOptions> = {
  ...commonOptionRules,
  kind: rules.text,
  provision: rules.callback,
  isolated: rules.boolean,
  features: rules.listOf(rules.oneOf("pty", "suspend")),
};

/**
 * A whole env over any transport that can start `sh`. The target needs the usual tools of GNU, BusyBox, toybox or BSD
 * and one writable folder; nothing is installed on it. It does no I/O, and throws `ConfigError` for a bad option.
 */
export function createPosixEnv(options: PosixEnvOptions): ExecutionEnv {
  checkOptions("createPosixEnv", options, optionRules, ["kind", "provision"]);
  const { kind, provision, isolated, shell, features = [] } = options;
  const resume = options.resume && { ...options.resume };
  const pty = features.includes("pty");
  return defineEnv({
    kind,
    options,
    isolated,
    features: [...features, "ports", "withoutSymlinks"],
    canonicalPathAuthoritative: true,
    open: (context) => open(provision, { shell, isolated, resume, pty }, context),
  });
}

async function open(provision: Provision, options: OpenOptions, context: OpenContext): Promise<Backend> {
  const { abortSignal, logger, takeTime, defer } = context;
  const { resume, shell, isolated } = options;
  const terms = termsOf(context.leaseMs);
  const tempName = tempNameOf(resume);
  const isResumed = resume !== undefined;
  const target = await provision({ abortSignal, logger, takeTime, lease: terms, ...(resume && { resume }) });
  const link = new Link(target, context.connectTimeoutMs);
  const tenancy = new Tenancy(target, link, isResumed, context);
  defer("release the target", () => tenancy.release());
  abortSignal.throwIfAborted();
  defer("close the channels", () => link.close());
  const dialect = await link.connect({ shell, isolated, tempName, isResumed }, abortSignal, () =>
    defer("remove the temporary folder", () => tenancy.vacate()),
  );

  const processes = new Processes(link, dialect);
  const files = createFileBackend(link, dialect);
  const terminals = {
    transport: target.transport,
    keepAliveMs: target.keepAliveMs,
    connectTimeoutMs: context.connectTimeoutMs,
  };
  const commands = createCommandBackend(link, dialect, processes, options.pty ? terminals : undefined);
  tenancy.lease = new Lease({ link, dialect, processes, target, terms, logger });
  await untilAborted(tenancy.lease.begin(!isResumed), abortSignal);
  return {
    handle: target.suspend ? { ...target.handle, tempName } : target.handle,
    target: { os: dialect.os, pathStyle: "posix", shell: dialect.shell },
    cwd: dialect.cwd,
    home: dialect.home,
    cdPath: dialect.cdPath,
    files,
    pinnedFiles: dialect.pins ? createFileBackend(link, dialect, PINNED) : undefined,
    commands,
    ports: await untilAborted(createPortBackend(target.transport, commands, dialect), abortSignal),
    suspend: target.suspend && ((note) => tenancy.suspend(files, dialect.temp, note)),
    note: isResumed ? await readNote(files, dialect.temp, abortSignal) : undefined,
  };
}
