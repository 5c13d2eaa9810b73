import { Duplex } from "node:stream";

/** The buffer size of the socket between adbd and one of its services, which is Linux's default. */
const SOCKET_BUFFER_BYTES = 208 * 1024;
const LINGER_MS = 1000;

type Send = (command: "OKAY" | "WRTE" | "CLSE", data?: Buffer) => void;

/** One stream of a connection, as its service sees it. Each way, one `WRTE` is in flight until its `OKAY`. */
export class AdbStream extends Duplex {
  readonly #send: Send;
  readonly #maxPayload: number;
  #acknowledged: (() => void) | undefined;
  #owesAcknowledgement: boolean = false;
  #closed: boolean = false;

  constructor(send: Send, maxPayload: number) {
    super({ highWaterMark: SOCKET_BUFFER_BYTES });
    this.#send = send;
    this.#maxPayload = maxPayload;
    this.on("error", () => {});
  }

  onWrite(data: Buffer): void {
    this.#owesAcknowledgement = true;
    if (this.push(data)) this._read();
  }

  onOkay(): void {
    const next = this.#acknowledged;
    this.#acknowledged = undefined;
    next?.();
  }

  /** Handles the server's `CLSE`. As in adbd, a service sees the close only after it has read the remaining input. */
  onClose(): void {
    if (this.#closed) return;
    this.#close();
    this.push(null);
    if (!this.#owesAcknowledgement) setTimeout(() => this.destroy(), LINGER_MS);
  }

  override _read(): void {
    if (this.#owesAcknowledgement && !this.#closed) this.#send("OKAY");
    this.#owesAcknowledgement = false;
  }

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    this.#transmit(Buffer.concat(writes.map(({ chunk }) => chunk)), done);
  }

  override _final(done: () => void): void {
    this.#close();
    done();
    this.destroy();
  }

  #transmit(bytes: Buffer, done: () => void): void {
    if (bytes.length === 0 || this.#closed) return done();
    this.#acknowledged = () => this.#transmit(bytes.subarray(this.#maxPayload), done);
    this.#send("WRTE", bytes.subarray(0, this.#maxPayload));
  }

  #close(): void {
    if (!this.#closed) this.#send("CLSE");
    this.#closed = true;
    this.onOkay();
  }
}
