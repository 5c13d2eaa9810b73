import { EnvError } from "@execenv/core";
import { abortedError } from "@execenv/core/adapter";
import { fromWire, toWire, violation, type WireError } from "../errors.ts";
import type { Channel, Frame, Part } from "./frames.ts";
import { Inbox } from "./inbox.ts";
import { Outbox } from "./outbox.ts";
import type { Wire } from "./wire.ts";

// Made once, since every call ends with one of these, and an error costs a stack trace.
const CLOSED = new EnvError("aborted", "The call has closed.");
const ABANDONED = abortedError(undefined, true);

/** One end of a call: a stream in each direction, each with its own flow control. */
export abstract class Call {
  protected readonly id: number;
  protected readonly wire: Wire;
  protected readonly inbox: Inbox;
  protected readonly outbox: Outbox;

  constructor(wire: Wire, id: number) {
    this.id = id;
    this.wire = wire;
    this.inbox = new Inbox((amount) => wire.send({ type: "credit", call: id, amount }));
    this.outbox = new Outbox(wire);
  }

  /** The next part, or nothing at the end. It throws if the call has failed. */
  read(): Promise<Part | undefined> {
    return this.inbox.read();
  }

  /** Resolves when there is room for more. Once the call is over, the bytes are discarded. */
  send(channel: Channel, bytes: Uint8Array): Promise<void> {
    return this.outbox.send({ type: "data", call: this.id, channel, bytes });
  }

  /** Ends this direction, after what was sent. */
  end(): void {
    void this.outbox.send({ type: "end", call: this.id });
  }

  receive(frame: Frame): void {
    if (frame.type === "data") this.inbox.push(frame);
    else if (frame.type === "credit") this.outbox.grant(frame.amount);
    else if (frame.type === "end") this.inbox.finish();
    else throw violation(`"${frame.type}" from the wrong end of a call`);
  }

  /** The link is gone. */
  abstract lose(error: EnvError): void;
}

/** The end that has opened a call. */
export class OutgoingCall extends Call {
  #announceClose: (error: EnvError | undefined) => void = () => {};
  /** Resolves when the other end has done all its work, with the error if that has failed. */
  readonly closed: Promise<EnvError | undefined> = new Promise((resolve) => (this.#announceClose = resolve));
  #isStopped: boolean = false;

  /** Whether what is sent is discarded, since the call was cancelled or has closed. */
  get isStopped(): boolean {
    return this.#isStopped;
  }

  /** Asks the other end to stop, ahead of any data. It still says how the call has ended. */
  cancel(): void {
    if (!this.#isStopped) this.wire.send({ type: "cancel", call: this.id });
    this.#stop();
  }

  /** Cancels, with no interest in the answer. */
  abandon(): void {
    this.cancel();
    this.inbox.discard(ABANDONED);
  }

  override receive(frame: Frame): void {
    if (frame.type === "close") this.#close(frame.value === undefined ? undefined : fromWire(frame.value));
    else super.receive(frame);
  }

  lose(error: EnvError): void {
    this.#close(error);
  }

  #close(error: EnvError | undefined): void {
    this.#stop();
    this.inbox.finish(error);
    this.#announceClose(error);
  }

  #stop(): void {
    this.#isStopped = true;
    this.outbox.drop();
  }
}

/** The end that does a call's work. */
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

  /** Ends the call after what was sent. */
  async close(error: WireError | undefined): Promise<void> {
    await this.outbox.send({ type: "close", call: this.id, value: error });
    this.#isClosed = true;
    this.outbox.drop();
    this.inbox.discard(CLOSED);
  }

  lose(error: EnvError): void {
    this.outbox.drop();
    this.#stop(error);
  }

  /** Gives the call up from this end, although its caller may not be reading. */
  interrupt(error: EnvError): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.wire.send({ type: "close", call: this.id, value: toWire(error) });
    this.lose(error);
  }

  #stop(error: EnvError): void {
    this.inbox.discard(error);
    this.#stopping.abort(error);
  }
}
