import { type EnvImplementation, RemoteExecutionError } from "@execenv/core";
import { type Backend, type Feature, type OpenContext, show } from "@execenv/core/adapter";
import { createCommandBackend } from "./commands/backend.ts";
import { findPrograms, type Programs } from "./commands/programs.ts";
import { dial } from "./dial.ts";
import { Attributes } from "./files/attributes.ts";
import { createFileBackend } from "./files/backend.ts";
import { createPinnedBackend } from "./files/pinned-backend.ts";
import { Stages } from "./files/stages.ts";
import { TempFolder } from "./files/temp-folder.ts";
import { checkHostOptions, type HostOptions } from "./options.ts";
import { folderVariable, type ProcessSnapshot, takeSnapshot } from "./process-snapshot.ts";
import { hasProcfs } from "./procfs.ts";
import { findPtyLibrary } from "./terminal/library.ts";
import { Watchdog } from "./watchdog.ts";
import { createWorkspace, nameWorkspace } from "./workspace.ts";

/** What `createHostEnv` gives `defineEnv`, for an adapter that serves this machine to others. */
export function hostImplementation(options: HostOptions = {}): EnvImplementation {
  checkHostOptions(options);
  const { workspaceBase, shell, cwd } = options;
  const snapshot = takeSnapshot(options.inheritEnv);
  // With an absolute `cwd`, the env has no need of the process's, which may have been removed.
  const processCwd = snapshot.cwd ?? (cwd?.startsWith("/") ? cwd : undefined);
  const defaultCwd = workspaceBase === undefined ? processCwd : nameWorkspace(workspaceBase, snapshot);

  return {
    kind: "host",
    options,
    canonicalPathAuthoritative: true,
    // On demand, since it loads a native library.
    get features() {
      const hasTerminals = process.platform !== "win32" && typeof findPtyLibrary() === "string";
      const features: Feature[] = ["ports"];
      if (hasTerminals) features.push("pty");
      if (hasProcfs()) features.push("withoutSymlinks");
      return features;
    },
    known: { pathStyle: "posix", cwd: defaultCwd, cdPath: snapshot.inherited.get("CDPATH") ?? "" },
    async open(context) {
      if (process.platform === "win32") throw windowsIsUnsupported();
      if (defaultCwd === undefined) throw nowhereToStart(workspaceBase);
      const programs = findPrograms(shell, snapshot);
      const watchdog = new Watchdog(programs, snapshot.variables.get("PATH"), context);
      if (workspaceBase !== undefined) {
        await createWorkspace(defaultCwd, context);
        watchdog.guardFolder(defaultCwd);
      }
      return openBackend(defaultCwd, { programs, watchdog, snapshot }, context);
    },
  };
}

function openBackend(
  cwd: string,
  { programs, watchdog, snapshot }: { programs: Programs; watchdog: Watchdog; snapshot: ProcessSnapshot },
  context: OpenContext,
): Backend {
  const tempFolder = new TempFolder(folderVariable(snapshot, "TMPDIR") ?? "/tmp", (path) => watchdog.guardFolder(path));
  context.defer("remove the temporary folder", () => tempFolder.remove());
  const attributes = new Attributes(programs.perl);
  context.defer("end the process that copies attributes", () => attributes.close());
  const stages = new Stages((slot, prefix) => watchdog.guardStages(slot, prefix));
  const writing = { tempFolder, attributes, stages };
  return {
    handle: { version: 1, kind: "host" },
    target: { os: process.platform, pathStyle: "posix", shell: programs.shellName },
    cwd,
    home: folderVariable(snapshot, "HOME"),
    cdPath: snapshot.inherited.get("CDPATH"),
    files: createFileBackend(writing),
    pinnedFiles: hasProcfs() ? createPinnedBackend(writing) : undefined,
    commands: createCommandBackend(programs, snapshot.inherited, tempFolder, watchdog, context),
    ports: { dial, sharesLoopback: true },
  };
}

function windowsIsUnsupported(): RemoteExecutionError {
  return new RemoteExecutionError(
    "not_supported",
    "The host env does not run on Windows. Run Node inside WSL, or reach a POSIX target with createSshEnv or createCommandEnv.",
  );
}

function nowhereToStart(workspaceBase: string | undefined): RemoteExecutionError {
  const lack = workspaceBase?.startsWith("~") ? "has no absolute HOME" : "is in a folder that has been removed";
  const remedy = workspaceBase === undefined ? "cwd" : `workspaceBase in place of ${show(workspaceBase)}`;
  return new RemoteExecutionError("connect_failed", `This process ${lack}. Give an absolute ${remedy}.`, {
    retryable: false,
  });
}
