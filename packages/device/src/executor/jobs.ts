import { type BackgroundState, failure } from "@execenv/core/adapter";
import { sendExactly, sendValue } from "../protocol/values.ts";
import type { Handlers } from "./handler.ts";

/** Of one that never started, or went with a lapsed lease or an earlier executor. */
const UNKNOWN: BackgroundState = { running: false, exitCode: undefined };
const NOTHING = { start: 0, data: new Uint8Array() };

export const jobHandlers: Handlers<"job"> = {
  async "job.start"(request, { tenant, backend, announce, abortSignal }) {
    const { id, command, cwd, keptBytes } = request;
    const env = await announce(request, "background");
    const job = backend.commands.prepareBackground?.({ id, command, cwd, env, keptBytes });
    if (!job) throw failure("not_supported", "The device has no background commands.");
    await job.start(abortSignal);
    tenant.jobs.set(id, job);
  },

  "job.state": async ({ id }, { tenant, abortSignal }) => (await tenant.jobs.get(id)?.state(abortSignal)) ?? UNKNOWN,

  async "job.read"({ id, ...from }, { call, tenant, abortSignal }) {
    const spooled = await tenant.jobs.get(id)?.read(from, abortSignal);
    const { stdout, stderr, ...state } = spooled ?? { ...UNKNOWN, stdout: NOTHING, stderr: NOTHING };
    await sendValue(call, state);
    for (const { start, data } of [stdout, stderr]) {
      await sendValue(call, { start, size: data.length });
      await sendExactly(call, data, abortSignal);
    }
  },

  "job.signal": async ({ id, signal }, { tenant }) => (await tenant.jobs.get(id)?.signal(signal)) ?? false,

  async "job.discard"({ id }, { tenant }) {
    await tenant.jobs.get(id)?.discard();
    tenant.jobs.delete(id);
  },
};
