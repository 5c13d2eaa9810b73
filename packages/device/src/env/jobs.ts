import {
  type BackgroundCommand,
  type BackgroundRequest,
  type BackgroundState,
  rules,
  type SpooledOutput,
} from "@execenv/core/adapter";
import type { OutgoingCall } from "../protocol/call.ts";
import { countRule, heldBytesRule } from "../protocol/methods.ts";
import { readExactly, readValue } from "../protocol/values.ts";
import { optional, shape } from "../rules.ts";
import type { Connection } from "./connection.ts";

const stateRule = shape<BackgroundState>({ running: rules.boolean, exitCode: optional(rules.integer(0, 255)) });
const spoolRule = shape({ start: countRule, size: heldBytesRule });

/** A background command whose spool is the executor's, so it outlives any connection. */
export function remoteJob(connection: Connection, request: BackgroundRequest): BackgroundCommand {
  const { id } = request;
  const signal = (name: string): Promise<boolean> => connection.ask("job.signal", { id, signal: name }, rules.boolean);
  return {
    start: (abortSignal) =>
      connection.commandSlots.run(() => connection.tell("job.start", request, abortSignal), abortSignal),
    state: (abortSignal) => connection.queued("job.state", { id }, (call) => readValue(call, stateRule), abortSignal),
    read: (from, abortSignal) => connection.queued("job.read", { id, ...from }, readSpools, abortSignal),
    signal,
    killNow() {
      // The first call after a cut can be the one that finds it out.
      signal("KILL")
        .catch(() => signal("KILL"))
        .catch(() => {});
      connection.flush();
      return "no_pgid";
    },
    discard: () => connection.tell("job.discard", { id }),
  };
}

async function readSpools(call: OutgoingCall): ReturnType<BackgroundCommand["read"]> {
  const { running, exitCode } = await readValue<BackgroundState>(call, stateRule);
  return { running, exitCode, stdout: await readSpool(call), stderr: await readSpool(call) };
}

async function readSpool(call: OutgoingCall): Promise<SpooledOutput> {
  const { start, size } = await readValue<{ start: number; size: number }>(call, spoolRule);
  return { start, data: await readExactly(call, size) };
}
