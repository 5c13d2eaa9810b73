import { EnvError } from "@execenv/core";
import { onAbort } from "@execenv/core/adapter";
import { quote } from "@execenv/core/internal";
import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import { createChannel } from "./channel.ts";
import { findDevice } from "./devices.ts";
import { asTransportLost, connectionLost, heartbeatTimedOut, noShellV2, shellStartFailed } from "./errors.ts";
import { startHeartbeat } from "./heartbeat.ts";
import type { Device } from "./server/listing.ts";
import type { AdbServer } from "./server/server.ts";

/** adbd starts a shell in the read-only `/`. Errors are ignored, since a non-Android device may lack this folder. */
const ENTER_WORKSPACE = "cd /data/local/tmp 2>/dev/null";

/** Opens each channel as a stream of the device's shell service, on its own connection to the adb server. */
export class AdbTransport implements Transport {
  readonly #server: AdbServer;
  /** Maps the controller that closes each channel to the time when the channel opened, or to 0 while it is opening. */
  readonly #channels: Map<AbortController, number> = new Map();
  readonly #stopHeartbeat: () => void;
  #device: Device;
  #hasOpened: boolean = false;

  constructor(server: AdbServer, device: Device, keepAliveMs: number) {
    this.#server = server;
    this.#device = device;
    this.#stopHeartbeat = startHeartbeat(
      keepAliveMs,
      (lifetime) => {
        const ping = server.preparePing(lifetime);
        return async () => (this.#channels.size > 0 ? ping(this.#device) : undefined);
      },
      (since, silentMs) => this.#closeChannelsOpenedBefore(since, heartbeatTimedOut(this.#device.serial, silentMs)),
    );
  }

  async open(argv: readonly string[], { pty, abortSignal }: ChannelOptions = {}): Promise<Channel> {
    const lifetime = new AbortController();
    const close = (): void => {
      this.#channels.delete(lifetime);
      lifetime.abort();
    };
    const toLossError = (cause: unknown): EnvError =>
      lifetime.signal.reason instanceof EnvError ? lifetime.signal.reason : connectionLost(this.#device.serial, cause);
    this.#channels.set(lifetime, 0);
    const cancel = onAbort(abortSignal, close);
    try {
      const device = await this.#findDevice(lifetime.signal);
      const socket = await this.#server.openService(device, shellService(argv, pty ? "pty" : "raw"), lifetime.signal);
      this.#hasOpened = true;
      if (!lifetime.signal.aborted) this.#channels.set(lifetime, performance.now());
      const isLowLatency = (): boolean => this.#server.isLowLatency;
      return createChannel(socket, pty !== undefined, { toLossError, close, isLowLatency });
    } catch (cause) {
      close();
      const error = shellStartFailed(this.#device.serial, cause);
      throw this.#hasOpened ? asTransportLost(error) : error;
    } finally {
      cancel();
    }
  }

  close(): void {
    this.#stopHeartbeat();
    this.#closeChannelsOpenedBefore(Number.POSITIVE_INFINITY, undefined);
  }

  /**
   * Looks the device up again for each channel. After it is replugged it has a new transport id and may be in recovery
   * mode, and its old id may belong to another device.
   */
  async #findDevice(abortSignal: AbortSignal): Promise<Device> {
    const device = findDevice(await this.#server.listDevices(abortSignal), this.#device.serial);
    this.#device = device;
    if (!this.#hasOpened && !(await this.#server.featuresOf(device, abortSignal)).includes("shell_v2")) {
      throw noShellV2(device);
    }
    return device;
  }

  #closeChannelsOpenedBefore(time: number, reason: EnvError | undefined): void {
    for (const [lifetime, openedAt] of this.#channels) {
      if (openedAt > time) continue;
      this.#channels.delete(lifetime);
      lifetime.abort(reason);
    }
  }
}

/** Uses `exec`, so that the program itself gets the SIGHUP that adbd sends when the stream closes. */
function shellService(argv: readonly string[], mode: "pty" | "raw"): string {
  return `shell,v2,${mode}:${ENTER_WORKSPACE}; exec ${argv.map(quote).join(" ")}`;
}
