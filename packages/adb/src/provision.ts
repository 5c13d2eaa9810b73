import type { ProvisionContext, Provisioned } from "@execenv/posix";
import { pickDevice } from "./devices.ts";
import type { AdbOptions } from "./options.ts";
import { findServer } from "./server/address.ts";
import { AdbServer } from "./server/server.ts";
import { AdbTransport } from "./transport.ts";

const DEFAULT_KEEP_ALIVE_MS = 15_000;

/** Finds the server and picks a device. Nothing is created on either. */
export async function provisionAdb(options: AdbOptions, { abortSignal }: ProvisionContext): Promise<Provisioned> {
  const { keepAliveMs = DEFAULT_KEEP_ALIVE_MS } = options;
  const address = findServer(options.server, process.env);
  const server = new AdbServer(address);
  const wanted = options.serial ?? (process.env.ANDROID_SERIAL || undefined);
  const device = pickDevice(await server.listDevices(abortSignal), wanted);
  const transport = new AdbTransport(server, device, keepAliveMs);
  return {
    transport,
    handle: { version: 1, kind: "adb", server: address.text, serial: device.serial },
    keepAliveMs,
    release: () => Promise.resolve(transport.close()),
  };
}
