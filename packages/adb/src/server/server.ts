import { onAbort } from "@execenv/core/adapter";
import { AdbServerClient, type AdbSocket } from "@yume-chan/adb";
import { unreachable } from "../errors.ts";
import type { ServerAddress } from "./address.ts";
import { createConnector, dial } from "./connector.ts";
import { type Device, parseListing } from "./listing.ts";

const NEAR_MS = 15;

/** An adb server. Each request has a connection of its own, and names a device by its number, never by its serial. */
export class AdbServer {
  readonly #address: ServerAddress;
  #quickestMs: number = Number.POSITIVE_INFINITY;

  constructor(address: ServerAddress) {
    this.#address = address;
  }

  /** Whether a round trip to it is cheap. Its address does not tell, as a tunnel has one on loopback. */
  get isNear(): boolean {
    return this.#quickestMs < NEAR_MS;
  }

  async listDevices(abortSignal: AbortSignal): Promise<Device[]> {
    const list = async (client: AdbServerClient): Promise<string> =>
      (await client.createConnection("host:devices-l")).readString();
    try {
      return parseListing(await this.#briefly(list, abortSignal));
    } catch (cause) {
      throw unreachable(this.#address, cause);
    }
  }

  async featuresOf({ transportId }: Device, abortSignal: AbortSignal): Promise<string[]> {
    const request = AdbServerClient.formatDeviceService({ transportId }, "features");
    const ask = async (client: AdbServerClient): Promise<string> =>
      (await client.createConnection(request)).readString();
    return (await this.#briefly(ask, abortSignal)).split(",");
  }

  /** Starts a service of the device. Its connection lasts until `lifetime` aborts. */
  openService({ transportId }: Device, service: string, lifetime: AbortSignal): Promise<AdbSocket> {
    return this.#client(lifetime).createDeviceConnection({ transportId }, service);
  }

  /**
   * Connects now for one ping later, which settles when the device has answered or is known to be gone. A service that
   * it lacks costs it no process.
   */
  preparePing(lifetime: AbortSignal): (device: Device) => Promise<void> {
    const client = new AdbServerClient(createConnector(this.#address, lifetime, dial(this.#address, lifetime).unref()));
    return async ({ transportId }) => {
      await client.createDeviceConnection({ transportId }, "execenv-ping:").catch(() => {});
    };
  }

  async #briefly<T>(use: (client: AdbServerClient) => Promise<T>, abortSignal: AbortSignal): Promise<T> {
    const lifetime = new AbortController();
    const cancel = onAbort(abortSignal, () => lifetime.abort(abortSignal.reason));
    try {
      const start = performance.now();
      const answer = await use(this.#client(lifetime.signal));
      this.#quickestMs = Math.min(this.#quickestMs, performance.now() - start);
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
