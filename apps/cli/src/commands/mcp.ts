import { createTools } from "@execenv/agent";
import { unwrap } from "@execenv/core";
import { builtInTypes } from "@execenv/lanes/internal";
import { parseDuration } from "../command-line/duration.ts";
import type { McpFlags } from "../command-line/flags.ts";
import { SHORTHANDS } from "../command-line/shorthand.ts";
import type { Copier } from "../copy/copy-in.ts";
import { toJson } from "../output/format.ts";
import { printNotice } from "../output/write.ts";
import { type OpenedLane, openLane } from "../run/open-env.ts";
import { prepareCopyIfAsked } from "../run/run-in-env.ts";
import { type CommandContext, withLanes } from "../run/with-lanes.ts";
import { version } from "../version.ts";
import { clientEntry } from "./mcp-entry.ts";

/** The only variables that a host lane inherits, since an MCP client's environment often holds API keys. */
const HOST_VARIABLES = [
  "HOME",
  "LANG",
  "LANGUAGE",
  "LC_ALL",
  "LC_CTYPE",
  "LOGNAME",
  "PATH",
  "SHELL",
  "TERM",
  "TMPDIR",
  "TZ",
  "USER",
];

const NEEDS_SANDBOX = "--copy needs a sandbox or a stored --session, since it would fill a folder that is in use.";

/** Serves an agent's tools on stdin and stdout, until the client disconnects. */
export function mcp(flags: McpFlags): Promise<number> {
  const backgroundAfterMs =
    flags.backgroundAfter === undefined ? undefined : parseDuration("--background-after", flags.backgroundAfter);
  return withLanes({ ...flags, defaults: { host: { inheritEnv: HOST_VARIABLES } } }, async (context) => {
    if (flags.lane === undefined && !context.available.source) {
      throw new Error(
        `No configuration was found, so say where the agent works: --lane ${SHORTHANDS}, or --lane host for this machine, which is no sandbox.`,
      );
    }
    const lane = context.available.describe(flags.lane);
    // `factory` fails with the usual "unknown lane" error.
    if (!lane) unwrap(await context.available.containing(flags.lane).factory(flags.lane));
    const disconnected = new AbortController();
    const serving = { ...context, abortSignal: AbortSignal.any([context.abortSignal, disconnected.signal]) };
    const copier = await prepareCopyIfAsked(flags, serving);
    const hasStoredSession = flags.session !== undefined && lane?.store !== undefined;
    const createsNoSandbox = builtInTypes[lane?.type ?? ""]?.hasFleet === false;
    if (copier && !hasStoredSession && createsNoSandbox) throw new Error(NEEDS_SANDBOX);
    if (flags.printConfig && lane) {
      const { entry, secrets } = clientEntry(flags, lane, context.available.source);
      await context.print("stdout", toJson({ mcpServers: { execenv: entry } }));
      if (secrets.length > 0)
        await printNotice(`The entry leaves out what may be secret. Add to its "env" yourself: ${secrets.join(", ")}`);
      return 0;
    }
    const { serveMcp } = await import("@execenv/agent/mcp");
    const sandbox = startSandbox(serving, flags, copier);
    const tools = createTools(async () => (await sandbox.get()).env, { backgroundAfterMs });
    const instructions = `All tools work in one environment: the lane ${JSON.stringify(lane?.name)}, of type ${lane?.type}.`;
    await serveMcp(tools, { name: "execenv", version: version(), instructions, abortSignal: context.abortSignal });
    disconnected.abort();
    await sandbox.release();
    return 0;
  });
}

/** Opens the env in the background. If that fails, the next `get` tries again. An env that is lost is not replaced. */
function startSandbox(
  context: CommandContext,
  flags: McpFlags,
  copier: Copier | undefined,
): { get(): Promise<OpenedLane>; release(): Promise<void> } {
  let starting: Promise<OpenedLane> | undefined;

  async function start(): Promise<OpenedLane> {
    await copier?.throwIfStillIncomplete();
    const opened = await openLane(context, flags);
    // Do not copy over a restored session: MCP clients restart servers often, and it would undo the agent's work.
    if (!copier || opened.env.session?.workspace === "restored") return opened;
    if ((await copier(opened)) === opened.env.cwd) return opened;
    await opened.env.destroy();
    throw new Error(NEEDS_SANDBOX);
  }

  const get = (): Promise<OpenedLane> =>
    (starting ??= start().catch((thrown: unknown) => {
      starting = undefined;
      throw thrown;
    }));
  get().catch((error: Error) => (context.abortSignal.aborted ? undefined : printNotice(error.message)));
  return { get, release: async () => (await starting?.catch(() => undefined))?.release() };
}
