import { show } from "@execenv/core/adapter";
import { permanentFailure, temporaryFailure } from "@execenv/core/internal";
import { notReady } from "./errors.ts";
import type { Device } from "./server/listing.ts";

/** Picks the device with this serial, or else the only device. As in `adb -s`, a network device needs no port. */
export function pickDevice(devices: readonly Device[], wanted: string | undefined): Device {
  if (wanted === undefined) return requireSingle(devices);
  const onHost = devices.filter(({ serial }) => serial.replace(/:\d+$/, "") === wanted);
  const isExact = devices.some(({ serial }) => serial === wanted);
  return isExact || onHost.length === 0 ? findDevice(devices, wanted) : requireSingle(onHost);
}

/** Finds the device with exactly this serial, and throws unless it is ready for commands. */
export function findDevice(devices: readonly Device[], serial: string): Device {
  const [device, duplicate] = devices.filter((each) => each.serial === serial);
  if (duplicate)
    throw permanentFailure("several_devices", `Several devices have the serial ${show(serial)}. Unplug all but one.`);
  if (device) return requireReady(device);
  const others = devices.length > 0 ? `It has ${describe(devices)}.` : "It has none.";
  const message = `The adb server has no device ${show(serial)}. ${others} Plug it in, or check the serial.`;
  throw temporaryFailure("no_device", message);
}

function requireSingle(devices: readonly Device[]): Device {
  const [device, another] = devices;
  if (another) {
    const advice = "Name one with the serial option or ANDROID_SERIAL";
    throw permanentFailure("several_devices", `The adb server has several devices. ${advice}: ${describe(devices)}.`);
  }
  if (device) return requireReady(device);
  const advice = 'Plug one in with USB debugging on, start an emulator, or run "adb connect HOST".';
  throw temporaryFailure("no_device", `The adb server has no device. ${advice}`);
}

function requireReady(device: Device): Device {
  if (device.state !== "device") throw notReady(device);
  return device;
}

function describe(devices: readonly Device[]): string {
  return devices
    .map(({ serial, model, state }) => `${show(serial)} (${[model, state].filter(Boolean).join(", ")})`)
    .join(", ");
}
