import { randomBytes } from "node:crypto";
import type { Guest } from "../guest.ts";
import { Disk } from "./disk.ts";
import { ProcessTable } from "./process-table.ts";

/** The release whose source the stand-in follows. The SDK chooses its requests by it. */
export const ENVD_VERSION = "0.6.13";

/** The state of one sandbox's envd. */
export class Envd {
  readonly accessToken = randomBytes(32).toString("hex");
  readonly processes = new ProcessTable();
  readonly guest: Guest;
  readonly disk: Disk;
  /** What every command gets. */
  readonly variables: Record<string, string>;

  constructor(guest: Guest, variables: Record<string, string>) {
    this.guest = guest;
    this.disk = new Disk(guest.root);
    this.variables = variables;
  }
}
