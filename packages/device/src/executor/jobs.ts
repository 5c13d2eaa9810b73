import { type BackgroundState, failure } from "@execenv/core/adapter";
import { sendExactly, sendValue } from "../protocol/values.ts";
import type { Handlers } from "./handler.ts";

/** The state reported for an unknown job: it never started, its lease expired, or the executor has restarted. */
const UNKNOWN_JOB: BackgroundState = { running: false, exitCode: undefined };
const NO_OUTPUT = { start: 0, data: new Uint8Array() };

export const jobHandlers: Handlers<"job"> = {
  async "job.start"(request, { servedEnv, backend, notifyCommand, abortSignal }) {
    const { id, command, cwd, keptBytes } = request;
    const env = await notifyCommand(request, "background");
    const job = backend.commands.prepareBackground?.({ id, command, cwd, env, keptBytes });
    if (!job) throw failure("not_supported", "The device has no background commands.");
    await job.start(abortSignal);
    servedEnv.jobs.set(id, job);
  },

  "job.state": async ({ id }, { servedEnv, abortSignal }) =>
    (await servedEnv.jobs.get(id)?.state(abortSignal)) ?? UNKNOWN_JOB,

  async "job.read"({ id, ...from }, { call, servedEnv, abortSignal }) {
    const spooled = await servedEnv.jobs.get(id)?.read(from, abortSignal);
    const { stdout, stderr, ...state } = spooled ?? { ...UNKNOWN_JOB, stdout: NO_OUTPUT, stderr: NO_OUTPUT };
    await sendValue(call, state);
    for (const { start, data } of [stdout, stderr]) {
      await sendValue(call, { start, size: data.length });
      await sendExactly(call, data, abortSignal);
    }
  },

  "job.signal": async ({ id, signal }, { servedEnv }) => (await servedEnv.jobs.get(id)?.signal(signal)) ?? false,

  async "job.discard"({ id }, { servedEnv }) {
    await servedEnv.jobs.get(id)?.discard();
    servedEnv.jobs.delete(id);
  },
};
