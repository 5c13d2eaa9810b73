import { createTools } from "@execenv/agent";
import { unwrap } from "@execenv/core";
import { parseDuration } from "../command-line/duration.ts";
import type { WorkFlags } from "../command-line/flags.ts";
import { SHORTHANDS } from "../command-line/shorthand.ts";
import type { Copier } from "../copy/copy-in.ts";
import { toJson } from "../output/format.ts";
import { complain } from "../output/write.ts";
import { copierOf, type Visit, visit } from "../run/open-env.ts";
import { type Job, withLanes } from "../run/with-lanes.ts";
import { version } from "../version.ts";
import { clientEntry } from "./mcp-entry.ts";

/** The flags of `execenv mcp`. */
export interface McpFlags extends Omit<WorkFlags, "cwd" | "env"> {
  backgroundAfter?: string;
  printConfig?: boolean;
}

/** A client's own environment often holds its API keys. */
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

const NO_SANDBOXES = ["host", "ssh", "adb", "device", "command"];
const NEEDS_SANDBOX = "--copy needs a sandbox or a stored --session, since it would fill a folder that is in use.";

/** Serves an agent's tools on stdin and stdout, until the client goes. */
export function mcp(flags: McpFlags): Promise<number> {
  const backgroundAfterMs =
    flags.backgroundAfter === undefined ? undefined : parseDuration("--background-after", flags.backgroundAfter);
  return withLanes({ ...flags, defaults: { host: { inheritEnv: HOST_VARIABLES } } }, async (job) => {
    if (flags.lane === undefined && !job.catalogue.source) {
      throw new Error(
        `No configuration was found, so say where the agent works: --lane ${SHORTHANDS}, or --lane host for this machine, which is no sandbox.`,
      );
    }
    const lanes = job.catalogue.having(flags.lane);
    const lane = lanes.describe().find(({ name }) => name === (flags.lane ?? lanes.defaultLane));
    if (!lane) unwrap(await lanes.factory(flags.lane));
    const gone = new AbortController();
    const serving = { ...job, abortSignal: AbortSignal.any([job.abortSignal, gone.signal]) };
    const copier = await copierOf(flags, serving);
    const isKept = flags.session !== undefined && lane?.store !== undefined;
    if (copier && !isKept && NO_SANDBOXES.includes(lane?.type ?? "")) throw new Error(NEEDS_SANDBOX);
    if (flags.printConfig && lane) {
      const { entry, secrets } = clientEntry(flags, lane, job.catalogue.source);
      await job.print("stdout", toJson({ mcpServers: { execenv: entry } }));
      if (secrets.length > 0)
        await complain(`The entry leaves out what may be secret. Add to its "env" yourself: ${secrets.join(", ")}`);
      return 0;
    }
    const { serveMcp } = await import("@execenv/agent/mcp");
    const sandbox = startSandbox(serving, flags, copier);
    const tools = createTools(async () => (await sandbox.get()).env, { backgroundAfterMs });
    const instructions = `All tools work in one environment: the lane ${JSON.stringify(lane?.name)}, of type ${lane?.type}.`;
    await serveMcp(tools, { name: "execenv", version: version(), instructions, abortSignal: job.abortSignal });
    gone.abort();
    await sandbox.leave();
    return 0;
  });
}

/** Starts at once, in the background. A start that has failed is tried again at the next call, and a lost sandbox never. */
function startSandbox(
  job: Job,
  flags: McpFlags,
  copier: Copier | undefined,
): { get(): Promise<Visit>; leave(): Promise<void> } {
  let starting: Promise<Visit> | undefined;

  async function start(): Promise<Visit> {
    await copier?.throwIfStillRefused();
    const place = await visit(job, flags);
    // A client starts its servers again and again, and a copy would undo the agent's work each time.
    if (!copier || place.env.session?.workspace === "restored") return place;
    if ((await copier(place)) === place.env.cwd) return place;
    await place.env.destroy();
    throw new Error(NEEDS_SANDBOX);
  }

  const get = (): Promise<Visit> =>
    (starting ??= start().catch((thrown: unknown) => {
      starting = undefined;
      throw thrown;
    }));
  get().catch((error: Error) => (job.abortSignal.aborted ? undefined : complain(error.message)));
  return { get, leave: async () => (await starting?.catch(() => undefined))?.leave() };
}
