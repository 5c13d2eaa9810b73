import { show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";

/** A line of `adb devices -l`. */
export interface Device {
  serial: string;
  /** `device` if it is ready, else `offline`, `unauthorized`, `no permissions`, `recovery` and the like. */
  state: string;
  model: string | undefined;
  /** Names it to this server until it is unplugged. */
  transportId: bigint;
}

/** A serial may hold spaces, so the state is known by what follows it: a field, or a USB port such as `1-2`. */
const LINE = /^(.+?) +(no permissions|[a-z]+(?= (?:[a-z_]+:|\d+-\d)))(.*) transport_id:(\d+)$/s;
/** The pattern takes quadratic time on some lines. */
const MAX_LINE_LENGTH = 2000;

/** The client library's own parser drops devices in most states, and misreads a serial with a space. */
export function parseListing(listing: string): Device[] {
  return listing
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [, serial = "", state = "", details = "", transportId] =
        (line.length <= MAX_LINE_LENGTH && LINE.exec(line)) || [];
      if (transportId === undefined) {
        throw permanentFailure(
          "old_server",
          `Cannot read the adb server's list of devices at ${show(line)}. Update adb.`,
        );
      }
      return { serial, state, model: / model:(\S+)/.exec(details)?.[1], transportId: BigInt(transportId) };
    });
}
