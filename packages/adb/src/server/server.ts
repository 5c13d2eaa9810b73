import { onAbort } from "@execenv/core/adapter";
import { AdbServerClient, type AdbSocket } from "@yume-chan/adb";
import { unreachable } from "../errors.ts";
import type { ServerAddress } from "./address.ts";
import { createConnector, dial } from "./connector.ts";
import { type Device, parseListing } from "./listing.ts";

const LOW_LATENCY_MS = 15;

/** A client of one adb server. Each request opens its own connection, and names a device by its transport id. */
export class AdbServer {
  readonly #address: ServerAddress;
  #fastestRequestMs: number = Number.POSITIVE_INFINITY;

  constructor(address: ServerAddress) {
    this.#address = address;
  }

  /** Whether round trips are fast. It is measured, since a tunnel to a distant server has a loopback address too. */
  get isLowLatency(): boolean {
    return this.#fastestRequestMs < LOW_LATENCY_MS;
  }

  async listDevices(abortSignal: AbortSignal): Promise<Device[]> {
    try {
      return parseListing(await this.#request("host:devices-l", abortSignal));
    } catch (cause) {
      throw unreachable(this.#address, cause);
    }
  }

  async featuresOf({ transportId }: Device, abortSignal: AbortSignal): Promise<string[]> {
    const request = AdbServerClient.formatDeviceService({ transportId }, "features");
    return (await this.#request(request, abortSignal)).split(",");
  }

  /** Starts a service of the device. Its connection lasts until `lifetime` aborts. */
  openService({ transportId }: Device, service: string, lifetime: AbortSignal): Promise<AdbSocket> {
    return this.#client(lifetime).createDeviceConnection({ transportId }, service);
  }

  /**
   * Opens a connection now, and returns a function that sends one ping over it. The ping settles when the device has
   * answered or is known to be gone. It asks for a service that does not exist, so the device starts no process.
   */
  preparePing(lifetime: AbortSignal): (device: Device) => Promise<void> {
    const client = new AdbServerClient(createConnector(this.#address, lifetime, dial(this.#address, lifetime).unref()));
    return async ({ transportId }) => {
      await client.createDeviceConnection({ transportId }, "execenv-ping:").catch(() => {});
    };
  }

  async #request(request: string, abortSignal: AbortSignal): Promise<string> {
    const lifetime = new AbortController();
    const cancel = onAbort(abortSignal, () => lifetime.abort(abortSignal.reason));
    try {
      const start = performance.now();
      const connection = await this.#client(lifetime.signal).createConnection(request);
      const answer = await connection.readString();
      this.#fastestRequestMs = Math.min(this.#fastestRequestMs, performance.now() - start);
      return answer;
    } finally {
      cancel();
      lifetime.abort();
    }
  }

  #client(lifetime: AbortSignal): AdbServerClient {
    return new AdbServerClient(createConnector(this.#address, lifetime));
  }
}
