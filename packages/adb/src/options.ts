import type { CommonOptions } from "@execenv/core";
import { checkOptions, commonOptionRules, expecting, type Rules, rules } from "@execenv/core/adapter";
import { ADDRESS_FORMS, parseAddress } from "./server/address.ts";

/** Options of {@link createAdbEnv}. */
export interface AdbOptions extends CommonOptions {
  /** The device, as `adb devices` names it. By default `ANDROID_SERIAL`, or else the only one. */
  serial?: string | undefined;
  /**
   * The adb server, as `adb -L` takes it: `tcp:HOST:PORT`, `tcp:PORT`, `localfilesystem:PATH` or `localabstract:NAME`.
   * By default the one that the `adb` command would use.
   */
  server?: string | undefined;
  /** The time between probes of the device, and between the bytes that keep a quiet shell open. 15 s by default. */
  keepAliveMs?: number | undefined;
}

const optionRules: Rules<AdbOptions> = {
  ...commonOptionRules,
  serial: rules.text,
  server: (value) => rules.text(value) ?? expecting(ADDRESS_FORMS, (text) => !!parseAddress(text as string))(value),
  keepAliveMs: rules.duration,
};

export function checkAdbOptions(options: AdbOptions): void {
  checkOptions("createAdbEnv", options, optionRules);
}
