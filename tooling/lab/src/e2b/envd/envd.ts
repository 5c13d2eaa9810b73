import { randomBytes } from "node:crypto";
import type { Guest } from "../guest.ts";
import { OLD_ENVD } from "../templates.ts";
import { Disk } from "./disk.ts";
import { ProcessTable } from "./process-table.ts";

/** The state of one sandbox's envd, which is E2B's daemon for commands and files. */
export class Envd {
  readonly accessToken = randomBytes(32).toString("hex");
  readonly processes = new ProcessTable();
  readonly isOld: boolean;
  readonly guest: Guest;
  readonly disk: Disk;
  /** The environment variables that every command gets. */
  readonly variables: Record<string, string>;

  constructor(guest: Guest, version: string, variables: Record<string, string>) {
    this.isOld = version === OLD_ENVD;
    this.guest = guest;
    this.disk = new Disk(guest.root);
    this.variables = variables;
  }
}
