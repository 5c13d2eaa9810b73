import { createServer, type Socket } from "node:net";
import { LOOPBACK, listenOnFreePort } from "../../network/loopback.ts";
import { waitUntil } from "../../system/wait.ts";
import { askServer } from "../ask-server.ts";
import type { DeviceState } from "../options.ts";
import { Connection } from "./connection.ts";
import type { DeviceSettings } from "./launch.ts";

/** A device on a loopback port. It keeps the port while unplugged, as the server may dial it again. */
export class Device {
  serial: string = "";
  readonly #settings: DeviceSettings;
  readonly #serverPort: number;
  readonly #sockets: Set<Socket> = new Set();
  #plugged: DeviceState | undefined;

  constructor(settings: DeviceSettings, serverPort: number) {
    this.#settings = settings;
    this.#serverPort = serverPort;
  }

  async start(): Promise<void> {
    const server = createServer({ noDelay: true }, (socket) => {
      if (!this.#plugged) return void socket.destroy();
      this.#sockets.add(socket.on("close", () => this.#sockets.delete(socket)));
      void new Connection(socket, { ...this.#settings, state: this.#plugged }).serve();
    });
    this.serial = `${LOOPBACK}:${await listenOnFreePort(server)}`;
    await this.plug(this.#settings.state);
  }

  async plug(state: DeviceState = "device"): Promise<void> {
    if (this.#plugged) await this.unplug();
    this.#plugged = state;
    // For a device that is offline, the answer takes 10 s.
    askServer(this.#serverPort, `host:connect:${this.serial}`).catch(() => {});
    await waitUntil(`${this.serial} to be ${state}`, async () => (await this.#listedState()) === state);
  }

  /** Disconnects like a USB device. The server is told first, or it would list the device as offline and redial. */
  async unplug(): Promise<void> {
    this.#plugged = undefined;
    await askServer(this.#serverPort, `host:disconnect:${this.serial}`);
    for (const socket of this.#sockets) socket.destroy();
    await waitUntil(`${this.serial} to be gone`, async () => (await this.#listedState()) === undefined);
  }

  stall(): void {
    for (const socket of this.#sockets) socket.cork();
  }

  resume(): void {
    for (const socket of this.#sockets) socket.uncork();
  }

  async #listedState(): Promise<string | undefined> {
    const rows = (await askServer(this.#serverPort, "host:devices")).split("\n").map((row) => row.split("\t"));
    return rows.find(([serial]) => serial === this.serial)?.[1];
  }
}
