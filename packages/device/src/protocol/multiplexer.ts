import type { EnvError } from "@execenv/core";
import { failure, settledWithin } from "@execenv/core/adapter";
import { protocolError, retryableFailure, toWire } from "../errors.ts";
import { type Call, IncomingCall, OutgoingCall } from "./call.ts";
import type { Frame } from "./frames.ts";
import type { PeerSocket } from "./peer-socket.ts";

const MAX_CALLS = 4096;
/** Extra calls for kills and lease renewals, so that other envs' open streams cannot block those. */
const RESERVED_CALLS = 1024;
const URGENT_METHODS = /^(env\.(renew|signal|close)|command\.(signal|detach)|job\.(signal|state|discard))$/;
/** How long to wait for cancelled calls to end. A kill takes up to 5 s; slower work is stuck, as on a dead mount. */
export const DRAIN_TIMEOUT_MS: number = 5500;

/** Multiplexes outgoing calls over one socket: from an env to its hub, or from a hub to a device. */
export class Caller {
  readonly peer: PeerSocket;
  readonly #calls: Map<number, OutgoingCall> = new Map();
  #lastId: number = 0;

  constructor(peer: PeerSocket) {
    this.peer = peer;
    peer.listen((frame) => {
      dispatch(frame, this.#calls, this.#lastId);
      if (frame.type === "close") this.#calls.delete(frame.call);
    });
    void peer.ended.then((reason) => failAll(this.#calls, reason));
  }

  open(header: { method: string }): OutgoingCall {
    const id = ++this.#lastId;
    const call = new OutgoingCall(this.peer, id);
    if (this.peer.endReason) call.fail(lostCall(this.peer.endReason, false));
    else if (this.#calls.size >= MAX_CALLS + (URGENT_METHODS.test(header.method) ? RESERVED_CALLS : 0))
      call.fail(tooManyCalls());
    else {
      this.#calls.set(id, call);
      this.peer.send({ type: "open", call: id, value: header });
    }
    return call;
  }
}

/** Serves a socket's incoming calls. Resolves to the reason for its end, once it is closed and its calls have ended. */
export async function serveCalls(
  peer: PeerSocket,
  serve: (call: IncomingCall, header: unknown) => Promise<void>,
): Promise<EnvError> {
  const calls = new Map<number, IncomingCall>();
  const working = new Set<Promise<unknown>>();
  let lastId = 0;
  peer.listen((frame) => {
    if (frame.type !== "open") return dispatch(frame, calls, lastId);
    if (frame.call <= lastId) throw protocolError(`the number of an earlier call, ${frame.call}`);
    lastId = frame.call;
    const call = new IncomingCall(peer, frame.call);
    if (calls.size >= MAX_CALLS + RESERVED_CALLS) throw protocolError("more calls than a link takes");
    calls.set(frame.call, call);
    const work: Promise<unknown> = (async () => serve(call, frame.value))()
      .then(() => undefined, toWire)
      .then((error) => call.close(error))
      .then(() => calls.delete(frame.call) && working.delete(work));
    working.add(work);
  });
  const reason = await peer.ended;
  failAll(calls, reason);
  await Promise.all([peer.closed, settledWithin(Promise.all(working), DRAIN_TIMEOUT_MS)]);
  return reason;
}

/** Passes a frame to its call. A frame for a closed call is ignored: the peer may have sent it before the close. */
function dispatch(frame: Frame, calls: ReadonlyMap<number, Call>, lastId: number): void {
  if (frame.call === 0 || frame.call > lastId) throw protocolError(`"${frame.type}" for a call that was never opened`);
  calls.get(frame.call)?.receive(frame);
}

function failAll(calls: Map<number, Call>, reason: EnvError): void {
  const error = lostCall(reason, true);
  for (const call of calls.values()) call.fail(error);
  calls.clear();
}

function lostCall(cause: EnvError, mayHaveRun: boolean): EnvError {
  return failure("transport_lost", `${cause.message} The next call reconnects.`, { mayHaveRun, cause });
}

function tooManyCalls(): EnvError {
  const message = `${MAX_CALLS} calls are open on the device already. Let some streams or connections end.`;
  return retryableFailure("device.busy", message);
}
