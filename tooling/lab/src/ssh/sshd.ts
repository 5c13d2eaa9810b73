import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { type BoxHandle, type BoxPlan, handleFor, startBox } from "../boxes/box.ts";
import { restartInBox } from "../boxes/restart.ts";
import { layOutBox, USER, writeInto, writeLines } from "../boxes/root-tree.ts";
import { allPrograms } from "../boxes/userlands.ts";
import { shellScript } from "../folders.ts";
import { LOOPBACK, withFreePort } from "../network/loopback.ts";
import { generateKey, type PublicKey } from "./keys.ts";
import { dropbearArgv, type SshdOptions, sshdConfig } from "./sshd-options.ts";

/** A running SSH server. `home` and `cwd` are paths on the server; the `…File`s are on this machine. */
export interface Sshd extends BoxHandle {
  host: string;
  port: number;
  username: string;
  home: string;
  cwd: string;
  privateKey: string;
  privateKeyFile: string;
  knownHostsFile: string;
  /** An ssh_config in which the alias `lab` reaches this server, with nothing of the caller's `~/.ssh` or agent. */
  configFile: string;
  hostKeys: PublicKey[];
  /** What the server has logged so far. */
  log(): string;
  /** Kills the listening process and starts it again. Open connections stay up. OpenSSH only. */
  restart(): Promise<void>;
}

const RC_FILES = [".bashrc", ".zshenv", ".config/fish/config.fish", ".tcshrc"];
const FISH_FILES = [".config/fish/config.fish", ".local/share/fish/fish_history"];

/** Starts a private SSH server on a free loopback port. It ends with this process at the latest. */
export function startSshd(options: SshdOptions = {}): Promise<Sshd> {
  return withFreePort(async (port) => {
    let hostKeys: PublicKey[] = [];
    const box = await startBox("sshd", async (folder) => {
      await prepareUser(folder, options);
      const types = options.hostKeyTypes ?? ["ed25519", "ecdsa"];
      hostKeys = await Promise.all(types.map((type) => generateKey(join(folder, `control/host_${type}_key`), type)));
      return { ...prepareServer(folder, options, port, hostKeys), tmpfs: options.tmpfs };
    });
    const { folder } = box.id;
    return {
      ...handleFor(box),
      host: LOOPBACK,
      port,
      username: USER.name,
      home: USER.home,
      cwd: USER.cwd,
      ...writeClientFiles(folder, port, hostKeys),
      hostKeys,
      log: () => readFileSync(join(folder, "log"), "utf8"),
      restart: () => restartInBox(box.id, "sshd"),
    };
  });
}

async function prepareUser(folder: string, options: SshdOptions): Promise<void> {
  const root = join(folder, "root");
  const programs = allPrograms();
  const shell = posix.resolve("/bin", options.loginShell ?? "bash");
  if (!programs.has(shell.replace(/^\/bin/, "/usr/bin")) && options.files?.[shell] === undefined) {
    throw new Error(
      `The lab has no shell ${JSON.stringify(options.loginShell)}. Use bash, zsh, fish, tcsh, dash or mksh.`,
    );
  }
  layOutBox(folder, programs, shell);
  const { publicKey } = await generateKey(join(folder, "id_ed25519"), "ed25519");
  writeLines(root, `${USER.home}/.ssh/authorized_keys`, [publicKey, ...(options.authorizedKeys ?? [])]);
  // Fish creates these files at the first login. If two logins race to do that, one gets an extra variable.
  if (options.loginShell === "fish") for (const file of FISH_FILES) writeInto(root, `${USER.home}/${file}`, "");
  if (options.rc !== undefined) for (const file of RC_FILES) writeInto(root, `${USER.home}/${file}`, `${options.rc}\n`);
  if (options.password !== undefined) writeInto(folder, "control/password", options.password, 0o600);
  for (const [path, content] of Object.entries(options.files ?? {})) {
    // sshd refuses a private key that others can read.
    writeInto(root, posix.resolve("/", path), content, Buffer.from(content).includes("PRIVATE KEY") ? 0o600 : 0o755);
  }
}

function prepareServer(folder: string, options: SshdOptions, port: number, hostKeys: PublicKey[]): BoxPlan {
  const keyFiles = hostKeys.map(({ type }) => `/.lab/host_${type}_key`);
  copyFileSync(shellScript("prepare-sshd"), join(folder, "control/prepare"));
  if (options.server === "dropbear") {
    writeInto(folder, "control/dropbear", "");
    return { server: dropbearArgv(options, port, keyFiles) };
  }
  const pam = ["auth required pam_unix.so nodelay", "account required pam_permit.so", "session required pam_permit.so"];
  writeLines(folder, "root/etc/pam.d/sshd", pam);
  writeInto(folder, "root/etc/ssh/sshd_config", sshdConfig(options, port, keyFiles));
  return { server: ["/.lab/busybox", "sh", "/.lab/revive.sh", "sshd", "/usr/sbin/sshd", "-D", "-e"] };
}

function writeClientFiles(folder: string, port: number, hostKeys: PublicKey[]) {
  const privateKeyFile = join(folder, "id_ed25519");
  const knownHostsFile = join(folder, "known_hosts");
  const configFile = join(folder, "ssh_config");
  writeFileSync(knownHostsFile, hostKeys.map(({ publicKey }) => `[${LOOPBACK}]:${port} ${publicKey}\n`).join(""));
  const config = [
    "Host lab",
    `  HostName ${LOOPBACK}`,
    `  Port ${port}`,
    `  User ${USER.name}`,
    `  IdentityFile ${quoteForSshConfig(privateKeyFile)}`,
    "Host *",
    "  IdentitiesOnly yes",
    "  IdentityAgent none",
    `  UserKnownHostsFile ${quoteForSshConfig(knownHostsFile)}`,
    "  GlobalKnownHostsFile /dev/null",
    "  StrictHostKeyChecking yes",
    "  BatchMode yes",
  ];
  writeFileSync(configFile, `${config.join("\n")}\n`);
  return { privateKey: readFileSync(privateKeyFile, "utf8"), privateKeyFile, knownHostsFile, configFile };
}

/** Quotes a path for ssh_config, where `%` starts a token. */
function quoteForSshConfig(path: string): string {
  return `"${path.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
}
