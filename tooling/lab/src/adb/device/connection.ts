import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import type { DeviceSettings } from "./launch.ts";
import { encodePacket, type Packet, packetsOf } from "./packets.ts";
import { findService } from "./shell-service.ts";
import { AdbStream } from "./stream.ts";

const PROTOCOLS = {
  current: { version: 0x01000001, maxPayload: 1024 * 1024, features: ";features=shell_v2,cmd" },
  legacy: { version: 0x01000000, maxPayload: 4096, features: "" },
};
const AUTH = { token: 1, signature: 2 };

/** A device's side of one connection from the adb server. */
export class Connection {
  readonly #socket: Socket;
  readonly #device: DeviceSettings;
  readonly #protocol: (typeof PROTOCOLS)["current"];
  readonly #streams: Map<number, AdbStream> = new Map();
  #lastId: number = 0;
  #online: boolean = false;

  constructor(socket: Socket, device: DeviceSettings) {
    this.#socket = socket.on("error", () => {});
    this.#device = device;
    this.#protocol = device.shellV2 === false ? PROTOCOLS.legacy : PROTOCOLS.current;
  }

  /** Returns when the connection is lost, which closes every stream. */
  async serve(): Promise<void> {
    try {
      for await (const packet of packetsOf(this.#socket, this.#protocol.maxPayload)) this.#handle(packet);
    } catch {
      this.#socket.destroy();
    }
    for (const stream of this.#streams.values()) stream.onClose();
  }

  #handle({ command, arg0, arg1, data }: Required<Packet>): void {
    if (command === "CNXN") this.#greet();
    // A signature by an unknown key gets a new token. The server then offers its key, which no one accepts.
    else if (command === "AUTH" && arg0 === AUTH.signature) this.#challenge();
    else if (command === "OPEN" && this.#online) this.#open(arg0, data.toString().replace(/\0+$/, ""));
    else if (command === "WRTE") this.#streams.get(arg1)?.onWrite(data);
    else if (command === "OKAY") this.#streams.get(arg1)?.onOkay();
    else if (command === "CLSE") this.#streams.get(arg1)?.onClose();
  }

  #greet(): void {
    const { state = "device", name } = this.#device;
    if (state === "offline") return;
    if (state === "unauthorized") return this.#challenge();
    const { version, maxPayload, features } = this.#protocol;
    const banner = `${state}::ro.product.name=lab;ro.product.model=Stand-in;ro.product.device=${name}${features}`;
    this.#send({ command: "CNXN", arg0: version, arg1: maxPayload, data: Buffer.from(banner) });
    this.#online = true;
  }

  #challenge(): void {
    this.#send({ command: "AUTH", arg0: AUTH.token, arg1: 0, data: randomBytes(20) });
  }

  #open(theirs: number, request: string): void {
    const service = this.#device.state === "sideload" ? undefined : findService(this.#device, request);
    if (!service) return this.#send({ command: "CLSE", arg0: 0, arg1: theirs });
    const ours = ++this.#lastId;
    const send = (command: string, data: Buffer = Buffer.alloc(0)): void => {
      if (command === "CLSE") this.#streams.delete(ours);
      this.#send({ command, arg0: ours, arg1: theirs, data });
    };
    const stream = new AdbStream(send, this.#protocol.maxPayload);
    this.#streams.set(ours, stream);
    service(stream);
    send("OKAY");
  }

  #send(packet: Packet): void {
    this.#socket.write(encodePacket(packet, !this.#online || this.#protocol === PROTOCOLS.legacy));
  }
}
