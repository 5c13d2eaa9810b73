import { USER } from "../root-tree.ts";

/** Who runs a command that names no user. */
export const DEFAULT_USER = { name: "user", id: USER.id, home: "/home/user" } as const;

export interface Template {
  id: string;
  alias: string;
  readOnlyRoot: boolean;
  /** Mount options by path. */
  tmpfs: Record<string, string>;
}

export const TEMPLATES: readonly Template[] = [
  { id: "lab0base000000000000", alias: "base", readOnlyRoot: false, tmpfs: {} },
  {
    id: "lab0locked0down00000",
    alias: "locked-down",
    readOnlyRoot: true,
    tmpfs: {
      [DEFAULT_USER.home]: `noexec,mode=755,uid=${DEFAULT_USER.id},gid=${DEFAULT_USER.id}`,
      "/tmp": "noexec",
      "/small": "size=1m",
    },
  },
];
