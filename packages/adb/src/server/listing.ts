import { show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";

/** A line of `adb devices -l`. */
export interface Device {
  serial: string;
  /** `device` if it is ready. Other states include `offline`, `unauthorized`, `no permissions` and `recovery`. */
  state: string;
  model: string | undefined;
  /** The server's id for the device. It changes when the device is unplugged and plugged in again. */
  transportId: bigint;
}

/** A serial may contain spaces, so the state is the word before a `name:value` field or a USB port such as `1-2`. */
const LINE = /^(.+?) +(no permissions|[a-z]+(?= (?:[a-z_]+:|\d+-\d)))(.*) transport_id:(\d+)$/s;
/** Longer lines are rejected, because `LINE` takes quadratic time on some input. */
const MAX_LINE_LENGTH = 2000;

/** Parses `adb devices -l`. The library's parser drops devices in most states, and misreads a serial with a space. */
export function parseListing(listing: string): Device[] {
  return listing
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [, serial = "", state = "", details = "", transportId] =
        (line.length <= MAX_LINE_LENGTH && LINE.exec(line)) || [];
      if (transportId === undefined) {
        const message = `Cannot read the adb server's list of devices at ${show(line)}. Update adb.`;
        throw permanentFailure("old_server", message);
      }
      return { serial, state, model: / model:(\S+)/.exec(details)?.[1], transportId: BigInt(transportId) };
    });
}
