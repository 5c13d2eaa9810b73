import { type BackgroundCommand, type BackgroundRequest, rules, type SpooledOutput } from "@execenv/core/adapter";
import type { OutgoingCall } from "../protocol/call.ts";
import { jobOutputHeaderRule, jobStateRule } from "../protocol/methods.ts";
import { readExactly, readValue } from "../protocol/values.ts";
import type { DeviceConnection } from "./connection.ts";

/** A background command on the device. The executor buffers its output, so it survives a lost connection. */
export function remoteJob(connection: DeviceConnection, request: BackgroundRequest): BackgroundCommand {
  const { id } = request;
  const signal = (name: string): Promise<boolean> =>
    connection.requestValue("job.signal", { id, signal: name }, rules.boolean);
  return {
    start: (abortSignal) =>
      connection.commandSlots.run(() => connection.request("job.start", request, abortSignal), abortSignal),
    state: (abortSignal) => connection.runQueued("job.state", { id }, readState, abortSignal),
    read: (from, abortSignal) => connection.runQueued("job.read", { id, ...from }, readJobOutput, abortSignal),
    signal,
    killNow() {
      // Retry once: the first attempt may fail only because it detects a lost connection.
      signal("KILL")
        .catch(() => signal("KILL"))
        .catch(() => {});
      connection.flush();
      return "no_pgid";
    },
    discard: () => connection.request("job.discard", { id }),
  };
}

async function readState(call: OutgoingCall): ReturnType<BackgroundCommand["state"]> {
  const { running, exitCode } = await readValue(call, jobStateRule);
  return { running, exitCode };
}

async function readJobOutput(call: OutgoingCall): ReturnType<BackgroundCommand["read"]> {
  return { ...(await readState(call)), stdout: await readStream(call), stderr: await readStream(call) };
}

async function readStream(call: OutgoingCall): Promise<SpooledOutput> {
  const { start, size } = await readValue(call, jobOutputHeaderRule);
  return { start, data: await readExactly(call, size) };
}
