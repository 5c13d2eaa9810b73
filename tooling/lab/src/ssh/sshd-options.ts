import { LOOPBACK } from "../network/loopback.ts";
import type { KeyType } from "./keys.ts";

/** How a private SSH server differs from a stock OpenSSH with a bash user. */
export interface SshdOptions {
  server?: "openssh" | "dropbear";
  /** Lines of sshd_config that override the defaults. OpenSSH only. */
  config?: readonly string[];
  /** `false` leaves out the SFTP subsystem. Dropbear never has it. */
  sftp?: boolean;
  /** `bash`, `zsh`, `fish`, `tcsh`, `dash`, `mksh`, or a path on the server. */
  loginShell?: string;
  /** Text that bash, zsh, fish or tcsh runs at each login. */
  rc?: string;
  /** Turns on password logins. Keyboard-interactive ones also need `UsePAM` and `KbdInteractiveAuthentication`. */
  password?: string;
  /** Lines of authorized_keys, beside the lab's own key. */
  authorizedKeys?: readonly string[];
  /** Ed25519 and ECDSA by default. */
  hostKeyTypes?: readonly KeyType[];
  /** Mount options by absolute path, such as `{ "/small": "size=1m" }`. */
  tmpfs?: Readonly<Record<string, string>>;
  /** Files to create on the server, by path. `config` can name these, but no file of this machine. */
  files?: Readonly<Record<string, string | Uint8Array>>;
}

export function sshdConfig(options: SshdOptions, port: number, hostKeyFiles: string[]): string {
  const own = options.config ?? [];
  const hasSftp = options.sftp !== false && !own.some((line) => /^\s*Subsystem\s+sftp\s/i.test(line));
  const defaults = [
    ...hostKeyFiles.map((file) => `HostKey ${file}`),
    `PasswordAuthentication ${options.password === undefined ? "no" : "yes"}`,
    "KbdInteractiveAuthentication no",
    "PermitRootLogin no",
    "PrintMotd no",
    "AcceptEnv LANG LC_*",
    ...(hasSftp ? ["Subsystem sftp /usr/lib/openssh/sftp-server"] : []),
  ];
  // The first value of a keyword wins, and a Match block takes every line after it.
  const match = own.findIndex((line) => /^\s*Match\s/i.test(line));
  const split = match === -1 ? own.length : match;
  const fixed = [`ListenAddress ${LOOPBACK}:${port}`, "PidFile /.lab/ready"];
  return `${[...fixed, ...own.slice(0, split), ...defaults, ...own.slice(split)].join("\n")}\n`;
}

export function dropbearArgv(options: SshdOptions, port: number, hostKeyFiles: string[]): string[] {
  if (options.config?.length) throw new Error("Dropbear reads no sshd_config. Leave out `config`, or use OpenSSH.");
  const keys = hostKeyFiles.flatMap((file) => ["-r", `${file}.dropbear`]);
  const logins = options.password === undefined ? ["-w", "-s"] : ["-w"]; // -w: no root, -s: no passwords
  return ["/usr/sbin/dropbear", "-F", "-E", "-m", "-p", `${LOOPBACK}:${port}`, "-P", "/.lab/ready", ...keys, ...logins];
}
