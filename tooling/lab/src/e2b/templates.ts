import { USER } from "../boxes/root-tree.ts";

/** The user that runs a command if the request names none. */
export const DEFAULT_USER = { name: "user", id: USER.id, home: "/home/user" } as const;

export interface Template {
  id: string;
  alias: string;
  /** The version of envd, E2B's daemon inside a sandbox. The SDK chooses its requests by this version. */
  envdVersion: string;
  readOnlyRoot: boolean;
  /** Mount options by path. */
  tmpfs: Record<string, string>;
}

/** The version of envd whose source the stand-in follows. */
const ENVD = "0.6.13";
/** A version of envd that cannot close a command's stdin, and has no default user. */
export const OLD_ENVD = "0.3.9";

export const TEMPLATES: readonly Template[] = [
  { id: "lab0base000000000000", alias: "base", envdVersion: ENVD, readOnlyRoot: false, tmpfs: {} },
  { id: "lab0old0envd00000000", alias: "old-envd", envdVersion: OLD_ENVD, readOnlyRoot: false, tmpfs: {} },
  {
    id: "lab0locked0down00000",
    alias: "locked-down",
    envdVersion: ENVD,
    readOnlyRoot: true,
    tmpfs: {
      [DEFAULT_USER.home]: `noexec,mode=755,uid=${DEFAULT_USER.id},gid=${DEFAULT_USER.id}`,
      "/tmp": "noexec",
      "/small": "size=1m",
    },
  },
];
