import { type CommonOptions, defineEnv, type ExecutionEnv } from "@execenv/core";
import {
  type Backend,
  checkOptions,
  commonOptionRules,
  type OpenContext,
  type Rules,
  rules,
} from "@execenv/core/adapter";
import { createCommandBackend } from "./commands/command-backend.ts";
import { createFileBackend } from "./files/file-backend.ts";
import { Link, type LinkOptions } from "./link.ts";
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
  const pty = features.includes("pty");
  return defineEnv({
    kind,
    options,
    isolated,
    features: [...features],
    canonicalPathAuthoritative: true,
    open: (context) => open(provision, { shell, isolated, pty }, context),
  });
}

async function open(
  provision: Provision,
  options: LinkOptions & { pty: boolean },
  context: OpenContext,
): Promise<Backend> {
  const { abortSignal, logger, takeTime } = context;
  const provisioned = await provision({ abortSignal, logger, takeTime });
  context.defer("release the target", () => provisioned.release());
  abortSignal.throwIfAborted();
  const link = new Link(provisioned, context.connectTimeoutMs);
  const dialect = await link.connect(options, context);
  const { transport, keepAliveMs } = provisioned;
  const terminals = { transport, keepAliveMs, connectTimeoutMs: context.connectTimeoutMs };
  return {
    handle: provisioned.handle,
    target: { os: dialect.os, pathStyle: "posix", shell: dialect.shell },
    cwd: dialect.cwd,
    home: dialect.home,
    cdPath: dialect.cdPath,
    files: createFileBackend(link, dialect),
    commands: createCommandBackend(link, dialect, options.pty ? terminals : undefined),
  };
}
