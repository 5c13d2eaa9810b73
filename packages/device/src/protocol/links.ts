import type { EnvError } from "@execenv/core";
import { failure, settledWithin } from "@execenv/core/adapter";
import { forNow, toWire, violation } from "../errors.ts";
import { type Call, IncomingCall, OutgoingCall } from "./call.ts";
import type { Frame } from "./frames.ts";
import type { Wire } from "./wire.ts";

const MAX_CALLS = 4096;
/** Beyond that, for what ends commands or keeps an env alive, which no other env's streams may crowd out. */
const RESERVED_CALLS = 1024;
const URGENT = /^(env\.(renew|signal|close)|command\.(signal|detach)|job\.(signal|state|discard))$/;
/** A command gets 5 s to end. What takes longer is stuck, as on a dead mount, and must not keep the device offline. */
export const DRAIN_LIMIT_MS: number = 5500;

/** The side of a wire that opens calls: an env towards its hub, and a hub towards a device. */
export class Caller {
  readonly wire: Wire;
  readonly #calls: Map<number, OutgoingCall> = new Map();
  #lastId: number = 0;

  constructor(wire: Wire) {
    this.wire = wire;
    wire.listen((frame) => {
      dispatch(frame, this.#calls, this.#lastId);
      if (frame.type === "close") this.#calls.delete(frame.call);
    });
    void wire.ended.then((reason) => loseAll(this.#calls, reason));
  }

  open(opening: { method: string }): OutgoingCall {
    const id = ++this.#lastId;
    const call = new OutgoingCall(this.wire, id);
    if (this.wire.reason) call.lose(lostCall(this.wire.reason, false));
    else if (this.#calls.size >= MAX_CALLS + (URGENT.test(opening.method) ? RESERVED_CALLS : 0))
      call.lose(tooManyCalls());
    else {
      this.#calls.set(id, call);
      this.wire.send({ type: "open", call: id, value: opening });
    }
    return call;
  }
}

/** Answers a wire's calls. Resolves with why it ended, once its socket is closed and no work of its calls is left. */
export async function serveCalls(
  wire: Wire,
  serve: (call: IncomingCall, opening: unknown) => Promise<void>,
): Promise<EnvError> {
  const calls = new Map<number, IncomingCall>();
  const working = new Set<Promise<unknown>>();
  let lastId = 0;
  wire.listen((frame) => {
    if (frame.type !== "open") return dispatch(frame, calls, lastId);
    if (frame.call <= lastId) throw violation(`the number of an earlier call, ${frame.call}`);
    lastId = frame.call;
    const call = new IncomingCall(wire, frame.call);
    if (calls.size >= MAX_CALLS + RESERVED_CALLS) throw violation("more calls than a link takes");
    calls.set(frame.call, call);
    const work: Promise<unknown> = (async () => serve(call, frame.value))()
      .then(() => undefined, toWire)
      .then((error) => call.close(error))
      .then(() => calls.delete(frame.call) && working.delete(work));
    working.add(work);
  });
  const reason = await wire.ended;
  loseAll(calls, reason);
  await Promise.all([wire.closed, settledWithin(Promise.all(working), DRAIN_LIMIT_MS)]);
  return reason;
}

/** A frame may cross the close of its call. */
function dispatch(frame: Frame, calls: ReadonlyMap<number, Call>, lastId: number): void {
  if (frame.call === 0 || frame.call > lastId) throw violation(`"${frame.type}" for a call that was never opened`);
  calls.get(frame.call)?.receive(frame);
}

function loseAll(calls: Map<number, Call>, reason: EnvError): void {
  const error = lostCall(reason, true);
  for (const call of calls.values()) call.lose(error);
  calls.clear();
}

function lostCall(cause: EnvError, mayHaveRun: boolean): EnvError {
  return failure("transport_lost", `${cause.message} The next call reconnects.`, { mayHaveRun, cause });
}

function tooManyCalls(): EnvError {
  return forNow(
    "device.busy",
    `${MAX_CALLS} calls are open on the device already. Let some streams or connections end.`,
  );
}
