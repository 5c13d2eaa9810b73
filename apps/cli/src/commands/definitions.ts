import type { Command } from "commander";
import { collect, type McpFlags, type ReportFlags, type WorkFlags } from "../command-line/flags.ts";
import { refuseMisplacedFlags } from "../command-line/misplaced-flags.ts";
import type { CpFlags } from "./cp.ts";
import type { ExecFlags } from "./exec.ts";
import type { ForwardFlags } from "./forward.ts";
import { HELP } from "./help.ts";
import type { ReclaimFlags } from "./reclaim.ts";

const LANE = "a lane's name, or a shorthand such as docker:IMAGE; by default, the default lane";
const EVERY_LANE = "only this lane; by default, every lane";

export function withLaneOptions(command: Command, lane: string = LANE): Command {
  return withConfig(command.option("-l, --lane <name>", lane));
}

/** Adds the subcommands that use lanes. Each imports its code when it runs, to keep start-up fast. */
export function addLaneCommands(program: Command, line: readonly string[], setExitCode: (code: number) => void): void {
  const add = (name: keyof typeof HELP, description: string): Command =>
    program.command(name).description(description).addHelpText("after", HELP[name]);
  /** Merges the flags that came before the subcommand's name with those after it. */
  const allFlags = <Flags>(flags: Flags): Flags => ({ ...program.opts(), ...flags });

  const checkArguments = (command: Command): void => refuseMisplacedFlags(command, command.args, line);

  withWork(add("exec", "run a command, and pass its input, output and exit code through"))
    .usage("[options] (-- PROGRAM [ARGUMENT...] | -c TEXT)")
    .argument("[argv...]", "a program and its arguments, which nothing expands")
    .option("-c, --command <text>", "run shell text instead of a program")
    .option("--timeout <time>", "kill the command after this long, as in 30, 90s or 5m")
    .passThroughOptions()
    .hook("preAction", checkArguments)
    .action(async (argv: string[], flags: ExecFlags) =>
      setExitCode(await (await import("./exec.ts")).exec(argv, allFlags(flags))),
    );

  withWork(add("shell", "open a shell in a terminal"))
    .argument("[argv...]", "a program to run in place of the shell")
    .passThroughOptions()
    .hook("preAction", checkArguments)
    .action(async (argv: string[], flags: WorkFlags) =>
      setExitCode(await (await import("./shell.ts")).shell(argv, allFlags(flags))),
    );

  withJson(withSession(withConfig(add("cp", "copy a file or a folder's content between any two lanes"))))
    .argument("<source>", "[LANE:]PATH")
    .argument("<destination>", "[LANE:]PATH")
    .option("--exclude <glob>", "leave this out of a folder; may be repeated", collect)
    .option("--gitignore", "leave out .git, and what git ignores")
    .option("--only-changed", "skip a folder's files that have the same size, mode and time")
    .option("--to-mount", "copy into a sandbox that ends with this command, onto a mount that stays")
    .action(async (from: string, to: string, flags: CpFlags) =>
      setExitCode(await (await import("./cp.ts")).cp(from, to, allFlags(flags))),
    );

  withJson(withWork(add("forward", "make ports of a lane's loopback reachable on ours")))
    .argument("<ports...>", "PORT, which gets a free local port, or LOCAL:PORT")
    .option("-c, --command <text>", "run this server there, and end when it does")
    .action(async (ports: string[], flags: ForwardFlags) =>
      setExitCode(await (await import("./forward.ts")).forward(ports, allFlags(flags))),
    );

  withCopy(withSession(withLaneOptions(add("mcp", "serve an agent's tools over MCP, on stdin and stdout"))))
    .option("--background-after <time>", "when a command becomes a background job (default: 45s)")
    .option("--print-config", "print the entry for a client's configuration, and exit")
    .action(async (flags: McpFlags) => setExitCode(await (await import("./mcp.ts")).mcp(allFlags(flags))));

  add("init", "write a commented execenv.yaml to start from")
    .option("--config <file>", "write this file instead")
    .action(async (flags: ReportFlags) => setExitCode(await (await import("./init.ts")).init(allFlags(flags))));

  withJson(withConfig(add("lanes", "list the configuration's lanes, or show one lane's settings")))
    .argument("[name]", "show this lane's settings, without secrets")
    .action(async (name: string | undefined, flags: ReportFlags) =>
      setExitCode(await (await import("./lanes.ts")).lanes(name, allFlags(flags))),
    );

  withConfig(add("trust", "confirm a configuration that changed while a sandbox could write to it")).action(
    async (flags: ReportFlags) => setExitCode(await (await import("./trust.ts")).trust(allFlags(flags))),
  );

  withJson(withLaneOptions(add("doctor", "check each lane, and say what it has or what is wrong"), EVERY_LANE)).action(
    async (flags: ReportFlags) => setExitCode(await (await import("./doctor.ts")).doctor(allFlags(flags))),
  );

  const sessions = add("sessions", "list, fork and delete stored sessions");
  const inStore = (usage: string, description: string, isDefault: boolean = false): Command =>
    withJson(
      withLaneOptions(
        sessions.command(usage, { isDefault }).description(description),
        "the lane whose store to use, if there are several",
      ),
    );
  const load = () => import("./sessions.ts");
  inStore("list", "list the sessions", true).action(async (flags: ReportFlags) =>
    setExitCode(await (await load()).list(allFlags(flags))),
  );
  inStore("show <id>", "list a session's snapshots").action(async (id: string, flags: ReportFlags) =>
    setExitCode(await (await load()).show(id, allFlags(flags))),
  );
  inStore("fork <from> <to>", "make a new session from a snapshot")
    .option("--snapshot <id>", "which one; by default, the latest")
    .action(async (from: string, to: string, flags: ReportFlags) =>
      setExitCode(await (await load()).fork(from, to, allFlags(flags))),
    );
  inStore("delete <id>", "remove a session's snapshots and caches").action(async (id: string, flags: ReportFlags) =>
    setExitCode(await (await load()).remove(id, allFlags(flags))),
  );

  const reclaim = (name: "ps" | "prune", description: string): Command =>
    withJson(withLaneOptions(add(name, description), "only this lane's back end; by default, that of every lane"))
      .option("--label <name=value>", "only those with this label; may be repeated", collect)
      .action(async (flags: ReclaimFlags) => setExitCode(await (await import("./reclaim.ts"))[name](allFlags(flags))));
  reclaim("ps", "list sandboxes, and whether their owners are alive");
  reclaim("prune", "remove sandboxes whose owner is gone").option("--dry-run", "only say what would be removed");
}

function withConfig(command: Command): Command {
  return command.option("--config <file>", "the configuration, in YAML or JSON");
}

function withJson(command: Command): Command {
  return command.option("--json", "report in JSON");
}

function withSession(command: Command): Command {
  return command
    .option("--session <id>", "restore this session's files first, and save them at the end")
    .option("--wait <time>", "how long to wait for a session that is open elsewhere");
}

function withCopy(command: Command): Command {
  return command
    .option("--copy <dir>", "work in a copy of this local folder")
    .option("--exclude <glob>", "leave this out of the copy; may be repeated", collect)
    .option("--gitignore", "leave .git out of the copy, and what git ignores");
}

function withWork(command: Command): Command {
  return withCopy(withSession(withLaneOptions(command)))
    .option("--cwd <dir>", "the folder on the lane to start in")
    .option("-e, --env <name[=value]>", "set a variable, or pass on ours; may be repeated", collect);
}
