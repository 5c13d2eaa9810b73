import type { CommonOptions } from "@execenv/core";
import { commonOptionRules, expecting, type OptionsOf, refine, rules } from "@execenv/core/adapter";
import { ADDRESS_FORMS, parseAddress } from "./server/address.ts";

const address = expecting(ADDRESS_FORMS, (text) => !!parseAddress(text as string));

export const adbOptionRules = {
  ...commonOptionRules,
  /** The device, as `adb devices` names it. By default `ANDROID_SERIAL`, or else the only device. */
  serial: rules.text,
  /**
   * The adb server, as `adb -L` takes it: `tcp:HOST:PORT`, `tcp:PORT`, `localfilesystem:PATH` or `localabstract:NAME`.
   * By default, the server that the `adb` command would use.
   */
  server: refine(rules.text, address),
  /** The time between probes of the device, and between the bytes that keep an idle shell open. 15 s by default. */
  keepAliveMs: rules.duration,
};

/** Options of {@link createAdbEnv}. */
export interface AdbOptions extends CommonOptions, OptionsOf<typeof adbOptionRules> {}
