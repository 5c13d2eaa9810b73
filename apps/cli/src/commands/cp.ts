import { existsSync } from "node:fs";
import { type ExecutionEnv, pathRules, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { createHostEnv } from "@execenv/host";
import { describeSource } from "@execenv/lanes";
import type { CopyResult } from "@execenv/workspace";
import { checkOutsideGit } from "@execenv/workspace/internal";
import { lanesNamedIn, type Place, parsePlace } from "../command-line/copy-location.ts";
import type { ReportFlags, SessionFlags } from "../command-line/flags.ts";
import { copyFolder, type End, isCompleteExcept, isExistingGit } from "../copy/copy-folder.ts";
import { checkNewSource } from "../copy/new-source.ts";
import { megabytes, toJson } from "../output/format.ts";
import { reportProgress, withProgress } from "../output/progress.ts";
import { EXIT } from "../process/exit.ts";
import { type Visit, visit } from "../run/open-env.ts";
import { type Job, withLanes } from "../run/with-lanes.ts";

const WAYS_TO_KEEP = "To keep it, use --session; to use it, exec --copy.";

/** The flags of `execenv cp`. */
export interface CpFlags extends SessionFlags, ReportFlags {
  exclude?: string[];
  gitignore?: boolean;
  onlyChanged?: boolean;
  toMount?: boolean;
}

/** Copies a file, or what is in a folder, between any two of the lanes and this machine. */
export function cp(source: string, destination: string, flags: CpFlags): Promise<number> {
  if (flags.lane !== undefined)
    throw new Error("cp takes a lane before each path, as in execenv cp notes.txt box:/tmp/");
  return withLanes({ config: flags.config, lane: lanesNamedIn([source, destination]) }, async (job) => {
    const { abortSignal } = job;
    const [from, to] = [source, destination].map((text) => parsePlace(text, job.catalogue.configured.names)) as [
      Place,
      Place,
    ];
    const [fromSession, toSession] = await sessionsOf(job, from, to, flags.session);
    const open = ({ lane }: Place, session: string | undefined) =>
      lane === undefined ? undefined : visit(job, { lane, session, wait: flags.wait });
    await using here = createHostEnv();
    const reading = await open(from, fromSession);
    // What a lane holds may be an agent's work, which must not reach the hooks or the commits of another's repository.
    const updateGit = from.lane === undefined || from.lane === to.lane;
    let writing: Visit | undefined;
    let result: CopyResult;
    try {
      writing = to.lane === from.lane ? reading : await open(to, toSession);
      if (writing && !writing.isKept && !flags.toMount && unwrap(await writing.env.connect()).owned === true) {
        throw new Error(
          `The copy would go with this run's sandbox. ${WAYS_TO_KEEP} If the path is on a mount that stays, add --to-mount.`,
        );
      }
      const ends = [
        { ...from, env: reading?.env ?? here },
        { ...to, env: writing?.env ?? here },
      ] as const;
      const { exclude, gitignore, onlyChanged } = flags;
      if (reading && !reading.isKept) await checkNewSource(ends[0], hasNewWorkspace(job, from), abortSignal);
      const isTree = await isFolder(ends[0], abortSignal);
      if (isTree && !updateGit && ends[1].env.kind === "host")
        job.catalogue.expectFilesIn(unwrap(await ends[1].env.absolutePath(to.path, abortSignal)));
      result = isTree
        ? await copyFolder(...ends, { exclude, gitignore, onlyChanged, updateGit, abortSignal })
        : await copyFile(...ends, { updateGit, abortSignal });
      if (writing) await leave(writing, to);
    } finally {
      // Neither a session that was only read nor a copy that has failed makes a snapshot.
      await Promise.all([reading?.env.destroy(), writing?.env.destroy()]);
    }
    if (flags.json) await job.print("stdout", toJson(result));
    // Out of a lane, leaving a repository alone is the rule. Into one, it means that the lane is behind.
    return isCompleteExcept(result, (entry) => !updateGit && isExistingGit(entry)) ? 0 : EXIT.ownFailure;
  });
}

/** A lane on this machine may have a workspace for each env, which shows only when that is removed. */
async function leave(writing: Visit, { path }: Place): Promise<void> {
  const copy = await writing.env.fileInfo(path);
  const wasHere = copy.ok && !writing.isKept && existsSync(copy.value.path);
  await writing.leave();
  if (wasHere && !existsSync(copy.value.path))
    throw new Error(`The copy went with this run's workspace. ${WAYS_TO_KEEP}`);
}

function hasNewWorkspace({ catalogue }: Job, { lane }: Place): boolean {
  return describeSource(catalogue.having(lane))?.hasNewWorkspace(lane) ?? false;
}

function storeOf({ catalogue }: Job, { lane }: Place): string | undefined {
  return catalogue
    .having(lane)
    .describe()
    .find(({ name }) => name === lane)?.store;
}

/** `--session` is for each end whose lane has a store. */
async function sessionsOf(
  job: Job,
  from: Place,
  to: Place,
  session: string | undefined,
): Promise<(string | undefined)[]> {
  if (session === undefined) return [];
  const [source, destination] = [storeOf(job, from), storeOf(job, to)];
  if (!source && !destination) throw new Error('--session needs a lane with "snapshots" at one end.');
  if (source === destination && from.lane !== to.lane) {
    throw new Error(
      `Both lanes have one store, so session ${show(session)} has the same files on each. Name one lane twice.`,
    );
  }
  const options = { lane: from.lane, abortSignal: job.abortSignal };
  if (source && unwrap(await job.catalogue.configured.listSnapshots(session, options)).length === 0) {
    throw new Error(`Session ${show(session)} has no snapshot to copy from. execenv sessions lists those that have.`);
  }
  return [source && session, destination && session];
}

async function isFolder({ env, path }: End, abortSignal: AbortSignal): Promise<boolean> {
  return (await follow(env, path, abortSignal)).kind === "directory";
}

async function follow(env: ExecutionEnv, path: string, abortSignal: AbortSignal) {
  return unwrap(await env.fileInfo(unwrap(await env.canonicalPath(path, abortSignal)), abortSignal));
}

/** Into `to` if that is a folder or ends in a slash, and else under that name. */
async function copyFile(
  from: End,
  to: End,
  { updateGit, abortSignal }: { updateGit: boolean; abortSignal: AbortSignal },
) {
  const paths = pathRules("posix");
  const { size, mode } = await follow(from.env, from.path, abortSignal);
  // If it cannot be looked at, the write says why.
  const isInto = to.path.endsWith("/") || (await isFolder(to, abortSignal).catch(() => false));
  const path = isInto ? paths.anchor(to.path, paths.name(from.path)) : to.path;
  if (!updateGit) unwrap(await checkOutsideGit(to.env, path, { abortSignal }));
  let bytes = 0;
  async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      yield chunk;
      reportProgress(`Copying: ${megabytes((bytes += chunk.length))} of ${megabytes(size)}`);
    }
  }
  const stream = unwrap(await from.env.readStream(from.path, { abortSignal }));
  unwrap(
    await withProgress("Copying", () => to.env.writeStream(path, counted(stream), { mode: mode & 0o777, abortSignal })),
  );
  return { entries: 1, bytes, unchanged: 0, special: [], unwritten: [], complete: true, unreadable: [] };
}
