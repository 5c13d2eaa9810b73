// A lane may mount a folder that holds a configuration. A read-only mount of that file is lost when an editor replaces it,
// and does not stop a sandbox from adding another file. So the command remembers where sandboxes could write, and obeys
// no configuration that changed there meanwhile until the user has confirmed it.
import { randomUUID } from "node:crypto";
import { existsSync, lstatSync, type Stats } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { messageOf, show } from "@execenv/core/adapter";
import { type LanesSource, namesBelow, realLocation } from "@execenv/lanes";
import { complain } from "../output/write.ts";
import { FILE_NAMES, pathAndAncestors } from "./find-file.ts";
import { changesWithin, type Fingerprint, fingerprintOf, passesThrough, takeAgain } from "./fingerprint.ts";
import { readRecords, recordsFolder, removeRecord, type StoredRecord, writeRecord } from "./records.ts";

const HOUR_MS = 3_600_000;
/** The sandbox of a run that was killed lives until its lease lapses, which is minutes by default. */
const KILLED_RUN_ENDS_AFTER_MS = 24 * HOUR_MS;

/** The time during which a sandbox can write on this machine. */
export interface Exposure {
  /** Call it once the sandbox is gone. */
  end(): Promise<void>;
}

/**
 * Throws if a sandbox may have changed the configuration, or something that it names.
 *
 * @param named How the user has named the file, unless it was found.
 */
export function refuseIfChanged(source: LanesSource, named: string | undefined): void {
  const folders = readRecords("folder");
  if (folders.length === 0) return;
  const [running, now] = [foldersOfRuns(), fingerprintOf(source)];
  const known = readRecords("file").find(({ id }) => id === source.path);
  const [changed] = known
    ? suspectChanges(known, now, running)
    : folders.flatMap((folder) => suspectsWithoutRecord(source.path, now, folder, running));
  if (changed === undefined) {
    if (!known && folders.some(({ id }) => passesThrough(id, source.path))) rememberIfPossible(source.path, now);
    return;
  }
  const subject = changed === source.path ? show(changed) : `${show(changed)}, which ${show(source.path)} names,`;
  throw new Error(
    `${subject} ${known ? "has" : "may have"} changed while a sandbox could write there, so nothing was run. Check it, and if it is as you want it, run: execenv trust${named === undefined ? "" : ` --config ${named}`}`,
  );
}

/** Throws if a sandbox may have removed a configuration, or hidden it behind a `.git`, that would win over `found`. */
export function refuseIfHidden(found: string | undefined): void {
  const running = foldersOfRuns();
  const missed = recordsNearerThan(found).find(
    (known) => existsSync(known.id) || suspectChanges(known, takeAgain(known.fingerprint), running).length > 0,
  );
  if (!missed || !readRecords("folder").some(({ id }) => namesBelow(id, process.cwd()))) return;
  const remedy = existsSync(missed.id)
    ? "Pass it with --config, or --lane host for this machine."
    : "Put it back, or if you have removed it, run: execenv trust";
  throw new Error(
    `${show(missed.id)} was not found, and a sandbox may have removed or hidden it, so nothing was run. ${remedy}`,
  );
}

/** Takes the removal of those configurations for the user's own, and gives their paths. */
export function trustRemovals(found: string | undefined): string[] {
  const removed = recordsNearerThan(found).flatMap(({ id }) => (existsSync(id) ? [] : id));
  for (const path of removed) removeRecord("file", path);
  return removed;
}

/** The known configurations that a search from the current folder would meet before the one that it has found. */
function recordsNearerThan(found: string | undefined): StoredRecord<"file">[] {
  const folders = pathAndAncestors(process.cwd());
  const nearer = found === undefined ? folders : folders.slice(0, folders.indexOf(dirname(resolve(found))));
  return readRecords("file").filter(({ id }) => FILE_NAMES.includes(basename(id)) && nearer.includes(dirname(id)));
}

/** Without a record, a configuration is judged by times, and any new file in its folder would count against it. */
function rememberIfPossible(id: string, fingerprint: Fingerprint): void {
  try {
    writeRecord("file", { id, fingerprint, changedIn: [] });
  } catch {
    // It is judged by times again at the next start.
  }
}

/** Takes the configuration, as it was just read, for the user's own. */
export function trust(source: LanesSource): void {
  writeRecord("file", { id: source.path, fingerprint: fingerprintOf(source), changedIn: [] });
}

/** Notes that a sandbox is about to get `folders`. The configuration must have passed {@link refuseIfChanged}. */
export function beginExposure(source: LanesSource, folders: string[]): Exposure | undefined {
  if (folders.length === 0) return undefined;
  const run = { id: randomUUID(), folders };
  const renew = (): void => writeRecord("run", { ...run, seenMs: Date.now() });
  try {
    acceptUsersEdits(folders);
    trust(source);
    renew();
    noteFolders(folders);
  } catch (cause) {
    // Where no state can be kept, as with a read-only home, lanes that mount something else still work.
    if (!folders.some((folder) => passesThrough(folder, source.path))) return undefined;
    throw new Error(
      `The lane can write to the folder of its own configuration, and that cannot be noted in ${show(recordsFolder())}. Set XDG_STATE_HOME to a folder of yours. ${messageOf(cause)}`,
      { cause },
    );
  }
  const renewing = setInterval(renew, HOUR_MS).unref();
  return {
    async end() {
      clearInterval(renewing);
      for (const path of endRun(run)) {
        await complain(
          `${show(path)} has changed while the sandbox could write there. Check it, and then run execenv trust.`,
        );
      }
    },
  };
}

/** Gives the paths that have changed during the run, and marks their configurations. */
function endRun({ id, folders }: Pick<StoredRecord<"run">, "id" | "folders">): Set<string> {
  const changes = readRecords("file").flatMap((known) => {
    const changed = changesWithin(folders, known.fingerprint, takeAgain(known.fingerprint));
    const added = changed.length > 0 ? folders.filter((folder) => !known.changedIn.includes(folder)) : [];
    if (added.length === 0) return [];
    writeRecord("file", { ...known, changedIn: [...known.changedIn, ...added] });
    return changed;
  });
  noteFolders(folders);
  removeRecord("run", id);
  return new Set(changes);
}

/** Where sandboxes may be writing right now. */
function foldersOfRuns(): string[] {
  return readRecords("run").flatMap((run) => {
    if (Date.now() - run.seenMs < KILLED_RUN_ENDS_AFTER_MS) return run.folders;
    endRun(run);
    return [];
  });
}

function noteFolders(folders: readonly string[]): void {
  const [known, now] = [readRecords("folder"), Date.now()];
  for (const { id } of known) if (!existsSync(id)) removeRecord("folder", id);
  for (const id of folders) {
    writeRecord("folder", { id, firstMs: known.find((folder) => folder.id === id)?.firstMs ?? now, lastMs: now });
  }
}

/** What has changed while no sandbox could write is the user's, and must not be blamed on the one that starts now. */
function acceptUsersEdits(folders: readonly string[]): void {
  const running = foldersOfRuns();
  for (const known of readRecords("file")) {
    const now = takeAgain(known.fingerprint);
    if (suspectChanges(known, now, running).length > 0) continue;
    if (!existsSync(known.id)) removeRecord("file", known.id);
    else if (changesWithin(folders, known.fingerprint, now).length > 0)
      writeRecord("file", { ...known, fingerprint: now });
  }
}

/** A change that has been taken back, as by `git checkout`, needs no confirmation. */
function suspectChanges(known: StoredRecord<"file">, now: Fingerprint, running: readonly string[]): string[] {
  return changesWithin([...running, ...known.changedIn], known.fingerprint, now);
}

/**
 * For a configuration that has not been used with a mount before, only times can tell. It is the user's if it was created
 * after the last sandbox had gone, or if nothing that it names was touched since the first one came.
 */
function suspectsWithoutRecord(
  file: string,
  now: Fingerprint,
  { id: folder, firstMs, lastMs }: StoredRecord<"folder">,
  running: readonly string[],
): string[] {
  const isNewer = [file, realLocation(file)].every((path) => (examine(path)?.birthtimeMs ?? 0) > lastMs);
  if (isNewer && !running.includes(folder)) return [];
  // No sandbox can set a ctime back. That of a folder changes when it is renamed into place.
  const isTouched = (step: string): boolean =>
    namesBelow(folder, realLocation(dirname(step))) !== undefined && (examine(step)?.ctimeMs ?? 0) >= firstMs;
  return Object.entries(now).flatMap(([path, { location }]) =>
    [path, location].flatMap(pathAndAncestors).some(isTouched) ? [path] : [],
  );
}

function examine(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}
