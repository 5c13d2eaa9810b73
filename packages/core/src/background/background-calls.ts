import { randomBytes } from "node:crypto";
import { abortedError, untilAborted } from "../abort.ts";
import { checkBackground, pollOptionRules } from "../commands/arguments.ts";
import { copyCall } from "../commands/launch.ts";
import type { BackgroundCommand, BackgroundRequest } from "../contract/background-backend.ts";
import type { ExecResult } from "../contract/results.ts";
import type { BackgroundOptions, BackgroundPoll, Command, Shell } from "../contract/shell.ts";
import { toExecutionError } from "../convert-errors.ts";
import { EnvError } from "../errors.ts";
import type { Connection } from "../life-cycle/connection.ts";
import type { LifeCycle } from "../life-cycle/life-cycle.ts";
import { notSupported } from "../not-supported.ts";
import { checkArgument, checkCallOptions, checkSignal } from "../options/check.ts";
import { rules } from "../options/rules.ts";
import { err, ok } from "../result.ts";
import { show } from "../show.ts";
import { askUntil } from "./ask-until.ts";
import { Job } from "./job.ts";
import { readNote, writeNote } from "./note.ts";
import { KEPT_BYTES } from "./spool-reader.ts";

/** An env's calls about background commands, and the note by which a resumed env takes those over. */
export function createBackgroundCalls(life: LifeCycle): {
  calls: Omit<Shell, "exec" | "execStream">;
  note: () => string;
} {
  const jobs = new Map<string, Job>();
  let disposals = 0;
  life.observe(
    ({ backend }) => {
      for (const job of readNote(backend, life.logger)) jobs.set(job.id, job);
    },
    // Not before, since an exit handler must still find them while destroy is at work.
    () => jobs.clear(),
  );

  async function answer<T>(work: () => Promise<T>): ExecResult<T> {
    try {
      return ok(await work());
    } catch (thrown) {
      life.notice(thrown);
      return err(toExecutionError(thrown));
    }
  }

  async function find(id: string, abortSignal: AbortSignal | undefined): Promise<Job> {
    checkArgument("id", id, rules.text);
    preparerOf(await life.connect(abortSignal));
    const job = jobs.get(id);
    if (job) return job;
    const message = `This env has no background command ${show(id)}. listBackground gives its ids.`;
    throw new EnvError("not_found", message);
  }

  async function start(command: Command, options: BackgroundOptions = {}): Promise<string> {
    checkBackground(command, options);
    const { abortSignal } = options;
    const settle = copyCall(command, options);
    const disposalsBefore = disposals;
    const connection = await life.connect(abortSignal);
    if (disposals !== disposalsBefore) throw disposedError();
    const request = { ...settle(connection), id: `bg-${randomBytes(6).toString("hex")}`, keptBytes: KEPT_BYTES };
    const job = new Job(request.id, request.command, preparerOf(connection)(request));
    jobs.set(job.id, job);
    // It could start just after destroy has looked for the env's processes.
    const cancel = life.endAtDestroy((error) => dispose(job, error));
    try {
      await untilAborted(job.start(), abortSignal);
      return job.id;
    } catch (thrown) {
      if (abortSignal?.aborted) {
        const error = abortedError(abortSignal, true);
        life.awaitAtDestroy(dispose(job, error));
        throw error;
      }
      // One whose answer was lost stays, so that it can be listed and killed.
      if (!job.mayHaveRun) jobs.delete(job.id);
      throw thrown;
    } finally {
      cancel();
    }
  }

  function dispose(job: Job, reason: EnvError): Promise<void> {
    return life.cleanUp(`end the background command ${job.id}`, async () => {
      await job.dispose(reason);
      jobs.delete(job.id);
    });
  }

  const calls: Omit<Shell, "exec" | "execStream"> = {
    startBackground: (command, options) => answer(() => start(command, options)),
    pollBackground: (id, options = {}) =>
      answer(() => {
        checkCallOptions(options, pollOptionRules);
        const { cursor, waitMs = 0, abortSignal } = options;
        // The next owner is told how far the polls have come, so none may get further once a suspend has begun.
        const poll = async (): Promise<BackgroundPoll> =>
          (await find(id, abortSignal)).poll(cursor, abortSignal, () => life.throwIfSuspending());
        return askUntil(poll, hasNews, waitMs, abortSignal);
      }),
    listBackground: (abortSignal) =>
      answer(async () => {
        checkSignal(abortSignal);
        preparerOf(await life.connect(abortSignal));
        const started = [...jobs.values()].filter((job) => job.mayHaveRun);
        return untilAborted(Promise.all(started.map((job) => job.describe(abortSignal))), abortSignal);
      }),
    killBackground: (id, abortSignal) =>
      answer(async () => {
        checkSignal(abortSignal);
        await untilAborted((await find(id, abortSignal)).kill(), abortSignal);
      }),
    killBackgroundNow(id) {
      try {
        return jobs.get(id)?.killNow() ?? "already_gone";
      } catch {
        return "no_pgid";
      }
    },
    async disposeBackgroundShells() {
      // destroy ends them itself, and a second TERM could cut their clean-up short.
      if (life.isDestroying) return life.destroy();
      if (life.isSuspending) return;
      disposals++;
      await Promise.all([...jobs.values()].map((job) => dispose(job, disposedError())));
    },
  };
  return { calls, note: () => writeNote(jobs.values()) };
}

function disposedError(): EnvError {
  return new EnvError("aborted", "The env's background commands were disposed of.");
}

function preparerOf({ backend: { commands } }: Connection): (request: BackgroundRequest) => BackgroundCommand {
  if (!commands.prepareBackground) throw notSupported("background commands");
  return commands.prepareBackground.bind(commands);
}

function hasNews({ stdout, stderr, dropped, running }: BackgroundPoll): boolean {
  return !running || stdout !== "" || stderr !== "" || Object.keys(dropped).length > 0;
}
