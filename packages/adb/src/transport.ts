import { EnvError } from "@execenv/core";
import { onAbort } from "@execenv/core/adapter";
import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import { channelOver } from "./channel.ts";
import { findDevice } from "./devices.ts";
import { asLoss, cutOff, noShellV2, notOpened, silent } from "./errors.ts";
import { startHeartbeat } from "./heartbeat.ts";
import type { Device } from "./server/listing.ts";
import type { AdbServer } from "./server/server.ts";

/** adbd starts a shell in `/`, which is read-only. A device that is not Android may lack this folder. */
const ENTER_WORKSPACE = "cd /data/local/tmp 2>/dev/null";

/** Each channel is a stream of the device's shell service, on a connection of its own to the server. */
export class AdbTransport implements Transport {
  readonly #server: AdbServer;
  readonly #serial: string;
  /** One for each channel, with the time at which it had opened. That is 0 while it is opening. */
  readonly #lifetimes: Map<AbortController, number> = new Map();
  readonly #stopHeartbeat: () => void;
  #device: Device;
  #hasOpened: boolean = false;

  constructor(server: AdbServer, device: Device, keepAliveMs: number) {
    this.#server = server;
    this.#serial = device.serial;
    this.#device = device;
    this.#stopHeartbeat = startHeartbeat(
      keepAliveMs,
      (lifetime) => {
        const ping = server.preparePing(lifetime);
        return async () => (this.#lifetimes.size > 0 ? ping(this.#device) : undefined);
      },
      (since, silentMs) => this.#endOpenedBefore(since, silent(this.#serial, silentMs)),
    );
  }

  async open(argv: readonly string[], { pty, abortSignal }: ChannelOptions = {}): Promise<Channel> {
    const lifetime = new AbortController();
    const close = (): void => {
      this.#lifetimes.delete(lifetime);
      lifetime.abort();
    };
    const explain = (cause: unknown): EnvError =>
      lifetime.signal.reason instanceof EnvError ? lifetime.signal.reason : cutOff(this.#serial, cause);
    this.#lifetimes.set(lifetime, 0);
    const cancel = onAbort(abortSignal, close);
    try {
      const device = await this.#locate(lifetime.signal);
      const socket = await this.#server.openService(device, shellService(argv, pty ? "pty" : "raw"), lifetime.signal);
      this.#hasOpened = true;
      if (!lifetime.signal.aborted) this.#lifetimes.set(lifetime, performance.now());
      return channelOver(socket, pty !== undefined, { explain, close, isNear: () => this.#server.isNear });
    } catch (cause) {
      close();
      const error = notOpened(this.#serial, cause);
      throw this.#hasOpened ? asLoss(error) : error;
    } finally {
      cancel();
    }
  }

  close(): void {
    this.#stopHeartbeat();
    this.#endOpenedBefore(Number.POSITIVE_INFINITY, undefined);
  }

  /** Anew for each channel: a replugged device has a new number, may be in recovery, and its old number may be another's. */
  async #locate(abortSignal: AbortSignal): Promise<Device> {
    const device = findDevice(await this.#server.listDevices(abortSignal), this.#serial);
    this.#device = device;
    if (!this.#hasOpened && !(await this.#server.featuresOf(device, abortSignal)).includes("shell_v2")) {
      throw noShellV2(device);
    }
    return device;
  }

  #endOpenedBefore(time: number, reason: EnvError | undefined): void {
    for (const [lifetime, opened] of this.#lifetimes) {
      if (opened > time) continue;
      this.#lifetimes.delete(lifetime);
      lifetime.abort(reason);
    }
  }
}

/** With `exec`, the program is the one process that adbd hangs up on when the stream closes. */
function shellService(argv: readonly string[], mode: "pty" | "raw"): string {
  const words = argv.map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  return `shell,v2,${mode}:${ENTER_WORKSPACE}; exec ${words.join(" ")}`;
}
