import { type Command, Option } from "commander";
import { collect } from "../command-line/flags.ts";
import type { EnrollFlags, RunFlags } from "./executor.ts";
import { DEVICE_HELP, HUB_HELP, RUN_HELP } from "./help.ts";
import type { HubFlags } from "./hub.ts";
import type { InviteFlags, RemoteFlags } from "./operations.ts";

const DEVICE_STATE = "where the device keeps its key (default: ~/.local/state/execenv/device)";

/** Adds the subcommands `hub` and `device`. They set no exit code: a failure is thrown. */
export function addDeviceCommands(program: Command): void {
  program
    .command("hub")
    .description("run a hub, which devices dial in to")
    .option("--listen <host:port>", "where to listen; port 0 takes a free one", "127.0.0.1:7420")
    .option("--state <dir>", "where the hub keeps its records (default: ~/.local/state/execenv/hub)")
    .option("--tls-cert <file>", "the certificate and its chain, in PEM")
    .option("--tls-key <file>", "the certificate's key, in PEM")
    .option("--behind-tls-proxy", "take plain connections from other machines, since a proxy ends TLS")
    .addHelpText("after", HUB_HELP)
    .action(async (flags: HubFlags) => (await import("./hub.ts")).runHub(flags));

  const device = program
    .command("device")
    .description("enrol and run this machine as a device, or manage a hub's devices")
    .addHelpText("after", DEVICE_HELP);
  addDeviceSideCommands(device);
  addHubClientCommands(device);
}

function addDeviceSideCommands(device: Command): void {
  device
    .command("enroll")
    .description("make a key on this machine, and have a hub record it")
    .argument("<url>", "the hub's URL")
    .addOption(
      new Option("--code <code>", "the one-time code of an invite").env("EXECENV_DEVICE_CODE").makeOptionMandatory(),
    )
    .requiredOption("--root <dir>", "the absolute folder in which commands start; it does not confine them")
    .option("--home <dir>", "what ~ means on this device; without it, there is no ~")
    .option("--name <name>", "what the hub calls this machine (default: its host name)")
    .option("--state <dir>", DEVICE_STATE)
    .option("--json", "print the device as JSON")
    .action(async (url: string, flags: EnrollFlags) => (await import("./executor.ts")).enroll(url, flags));

  device
    .command("run")
    .description("serve this machine to its hub, and print each command and use of a file")
    .option("--inherit <name>", "also give commands this variable; may be repeated", collect)
    .option("--state <dir>", DEVICE_STATE)
    .addHelpText("after", RUN_HELP)
    .action(async (flags: RunFlags) => (await import("./executor.ts")).run(flags));
}

function addHubClientCommands(device: Command): void {
  const load = (): Promise<typeof import("./operations.ts")> => import("./operations.ts");
  const operation = (name: string, description: string): Command =>
    device
      .command(name)
      .description(description)
      .addOption(new Option("--hub <url>", "the hub's URL").env("EXECENV_HUB_URL").makeOptionMandatory());

  operation("invite", "make a one-time code that enrols a device")
    .requiredOption("--owner <name>", "whose device it will be")
    .option("--expires <time>", "how long the code lasts, such as 90s, 15m, 2h or 7d (default: 15m)")
    .option("--json", "print the code and its expiry as JSON")
    .action(async (flags: InviteFlags) => (await load()).invite(flags));

  operation("list", "list a hub's devices")
    .option("--json", "print them as JSON")
    .action(async (flags: RemoteFlags) => (await load()).list(flags));

  operation("revoke", "ban a device permanently, and close its connection")
    .argument("<device>", "its id")
    .action(async (id: string, flags: RemoteFlags) => (await load()).revoke(id, flags));

  operation("bind", "send a root session and its children to a device")
    .argument("<session>", "the root session's id")
    .argument("<device>", "the device's id")
    .action(async (session: string, id: string, flags: RemoteFlags) => (await load()).bind(session, id, flags));

  operation("unbind", "forget where a root session goes")
    .argument("<session>", "the root session's id")
    .action(async (session: string, flags: RemoteFlags) => (await load()).unbind(session, flags));
}
