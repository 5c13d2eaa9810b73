import { EnvError } from "@execenv/core";
import { abortedError } from "@execenv/core/adapter";
import { fromWire, protocolError, toWire, type WireError } from "../errors.ts";
import type { Channel, Frame, Part } from "./frames.ts";
import type { PeerSocket } from "./peer-socket.ts";
import { ReceiveQueue } from "./receive-queue.ts";
import { SendQueue } from "./send-queue.ts";

// Shared instances: every call ends with one of these, and creating an error costs a stack trace.
const CLOSED = new EnvError("aborted", "The call has closed.");
const ABANDONED = abortedError(undefined, true);

/** One end of a remote call. A call has a stream of data in each direction, each with its own flow control. */
export abstract class Call {
  protected readonly id: number;
  protected readonly peer: PeerSocket;
  protected readonly receiveQueue: ReceiveQueue;
  protected readonly sendQueue: SendQueue;

  constructor(peer: PeerSocket, id: number) {
    this.id = id;
    this.peer = peer;
    this.receiveQueue = new ReceiveQueue((amount) => peer.send({ type: "credit", call: id, amount }));
    this.sendQueue = new SendQueue(peer);
  }

  /** Returns the next data frame's content, or `undefined` at the end of the stream. Throws if the call has failed. */
  read(): Promise<Part | undefined> {
    return this.receiveQueue.read();
  }

  /** Sends data, and resolves when more may be sent. If the call is over, the data is discarded. */
  send(channel: Channel, bytes: Uint8Array): Promise<void> {
    return this.sendQueue.send({ type: "data", call: this.id, channel, bytes });
  }

  /** Ends the outgoing stream, after all data that was sent before. */
  end(): void {
    void this.sendQueue.send({ type: "end", call: this.id });
  }

  receive(frame: Frame): void {
    if (frame.type === "data") this.receiveQueue.push(frame);
    else if (frame.type === "credit") this.sendQueue.grant(frame.amount);
    else if (frame.type === "end") this.receiveQueue.finish();
    else throw protocolError(`"${frame.type}" from the wrong end of a call`);
  }

  /** Fails the call because its connection was lost. */
  abstract fail(error: EnvError): void;
}

/** The caller's end of a call. */
export class OutgoingCall extends Call {
  #resolveClosed: (error: EnvError | undefined) => void = () => {};
  /** Resolves when the callee has finished all its work: to the error if the call failed, or else to `undefined`. */
  readonly closed: Promise<EnvError | undefined> = new Promise((resolve) => (this.#resolveClosed = resolve));
  #isStopped: boolean = false;

  /** Whether the call was cancelled or has closed, so that `send` discards data. */
  get isStopped(): boolean {
    return this.#isStopped;
  }

  /** Asks the callee to stop, ahead of any queued data. The callee still reports how the call ended. */
  cancel(): void {
    if (!this.#isStopped) this.peer.send({ type: "cancel", call: this.id });
    this.#stop();
  }

  /** Cancels the call, and discards whatever the callee still sends. */
  abandon(): void {
    this.cancel();
    this.receiveQueue.discard(ABANDONED);
  }

  override receive(frame: Frame): void {
    if (frame.type === "close") this.#close(frame.value === undefined ? undefined : fromWire(frame.value));
    else super.receive(frame);
  }

  fail(error: EnvError): void {
    this.#close(error);
  }

  #close(error: EnvError | undefined): void {
    this.#stop();
    this.receiveQueue.finish(error);
    this.#resolveClosed(error);
  }

  #stop(): void {
    this.#isStopped = true;
    this.sendQueue.drop();
  }
}

/** The callee's end of a call. */
export class IncomingCall extends Call {
  readonly #stopping: AbortController = new AbortController();
  #isClosed: boolean = false;

  /** Aborts when the call is cancelled or lost. From then on, `read` throws. */
  get abortSignal(): AbortSignal {
    return this.#stopping.signal;
  }

  override receive(frame: Frame): void {
    if (frame.type === "cancel") this.#stop(abortedError(undefined));
    else super.receive(frame);
  }

  /** Closes the call, after all data that was sent before. */
  async close(error: WireError | undefined): Promise<void> {
    await this.sendQueue.send({ type: "close", call: this.id, value: error });
    this.#isClosed = true;
    this.sendQueue.drop();
    this.receiveQueue.discard(CLOSED);
  }

  fail(error: EnvError): void {
    this.sendQueue.drop();
    this.#stop(error);
  }

  /** Closes the call at once with an error and drops unsent data, so it works even if the caller is not reading. */
  interrupt(error: EnvError): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.peer.send({ type: "close", call: this.id, value: toWire(error) });
    this.fail(error);
  }

  #stop(error: EnvError): void {
    this.receiveQueue.discard(error);
    this.#stopping.abort(error);
  }
}
