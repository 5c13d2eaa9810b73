// A whole adapter. Each env gets a new local folder, which goes with it. It isolates nothing.
// For a sandbox service, call its SDK where this calls mkdtemp, spawnProgram and rm.
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineAdapter, RemoteExecutionError } from "execenv";
import { checkOptions, commonOptionRules, rules, show, spawnProgram } from "execenv/core/adapter";
import { createPosixEnv } from "execenv/posix";

/** Starts a program on the target. The engine makes every command and file call out of this. */
async function openChannel(folder, [program, ...args]) {
  // Unlike Node's spawn, it hands on none of our descriptors.
  // Detached, so that a Ctrl-C on our terminal leaves it alive for the clean-up.
  const child = spawnProgram(program, args, { cwd: folder, detached: true });
  await once(child, "spawn");
  const { stdin, stdout, stderr } = child;
  return {
    stdin,
    stdout,
    stderr,
    exited: once(child, "exit").then(([code]) => code ?? undefined),
    close() {
      for (const stream of [stdin, stdout, stderr]) stream.destroy();
    },
  };
}

/** Makes the target, once for each attempt to connect, and says how to reach it and how to remove it. */
async function provision(base) {
  const folder = await mkdtemp(join(base, "scratch-")).catch((cause) => {
    const message = `Cannot make a folder in ${show(base)} (${cause.code}). Correct the base option.`;
    throw new RemoteExecutionError("connect_failed", message, { cause, retryable: false });
  });
  return {
    transport: { open: (argv) => openChannel(folder, argv) },
    handle: { version: 1, kind: "scratch", folder },
    release: () => rm(folder, { recursive: true, force: true }),
  };
}

/** Checks its options, and does no I/O: an env connects at its first call. */
function createScratchEnv(options) {
  checkOptions("createScratchEnv", options, { ...commonOptionRules, base: rules.path });
  const { base = tmpdir(), ...common } = options;
  return createPosixEnv({ ...common, kind: "scratch", provision: () => provision(base) });
}

// In a file, a `localPath` is relative to the file's folder.
export default defineAdapter({ options: { base: "localPath" }, create: createScratchEnv });
