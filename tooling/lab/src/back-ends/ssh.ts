import { clientProgram, install } from "../programs/install.ts";
import { startSshd } from "../ssh/sshd.ts";
import type { SshdOptions } from "../ssh/sshd-options.ts";
import type { BackEnd, LabLane } from "./back-end.ts";

/** Many tests log in at once, and by default sshd starts to turn logins away at 10. */
const SHARED: SshdOptions = { config: ["MaxStartups 100"] };

const VARIANTS: Record<string, SshdOptions> = {
  "ssh-dropbear": { server: "dropbear" },
  "ssh-zsh": { loginShell: "zsh" },
  "ssh-fish": { loginShell: "fish" },
  "ssh-tcsh": { loginShell: "tcsh" },
};

export const ssh: BackEnd = {
  lanes: ["ssh", ...Object.keys(VARIANTS), "ssh-program"],
  install,
  async start(onBox) {
    async function serve(options: SshdOptions) {
      const sshd = await startSshd(options);
      onBox(sshd.box);
      return sshd;
    }
    const { host, port, username, privateKey, privateKeyFile, knownHostsFile, configFile, cwd } = await serve(SHARED);
    const lanes: Record<string, LabLane> = {
      ssh: { type: "ssh", options: { host, port, username, privateKey, knownHostsFile, configFile, cwd } },
    };
    for (const [name, options] of Object.entries(VARIANTS)) {
      lanes[name] = { type: "ssh", options: { host: "lab", configFile: (await serve(options)).configFile, cwd } };
    }
    lanes["ssh-program"] = { type: "command", options: { argv: [clientProgram("ssh"), "-F", configFile, "lab"], cwd } };
    const variables = {
      LAB_SSH_HOST: host,
      LAB_SSH_PORT: String(port),
      LAB_SSH_USER: username,
      LAB_SSH_KEY: privateKeyFile,
      LAB_SSH_KNOWN_HOSTS: knownHostsFile,
      LAB_SSH_CONFIG: configFile,
    };
    return { lanes, variables };
  },
};
