import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { createTools } from "@execenv/agent";
import { unwrap } from "@execenv/core";
import { findFile } from "../configuration.ts";
import type { Copier } from "../copy-in.ts";
import { parseDuration } from "../duration.ts";
import type { WorkFlags } from "../flags.ts";
import { toJson } from "../format.ts";
import { complain } from "../output.ts";
import { version } from "../version.ts";
import { copierOf, type Visit, visit } from "../visit.ts";
import { type Job, withLanes } from "../with-lanes.ts";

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

/** What leads each type of lane to its back end, and holds no secret. */
const ADDRESSES: Readonly<Record<string, readonly string[]>> = {
  docker: ["DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS", "DOCKER_TLS_VERIFY"],
  k8s: ["KUBECONFIG"],
  e2b: ["E2B_DOMAIN", "E2B_API_URL", "E2B_SANDBOX_URL"],
  adb: ["ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS", "ANDROID_ADB_SERVER_PORT", "ANDROID_SERIAL"],
};

/** Serves an agent's tools on stdin and stdout, until the client goes. */
export function mcp(flags: McpFlags): Promise<number> {
  const backgroundAfterMs =
    flags.backgroundAfter === undefined ? undefined : parseDuration("--background-after", flags.backgroundAfter);
  return withLanes({ ...flags, defaults: { host: { inheritEnv: HOST_VARIABLES } } }, async (job) => {
    const lanes = job.catalogue.having(flags.lane);
    const lane = lanes.describe().find(({ name }) => name === (flags.lane ?? lanes.defaultLane));
    if (!lane) unwrap(await lanes.factory(flags.lane));
    const gone = new AbortController();
    const serving = { ...job, abortSignal: AbortSignal.any([job.abortSignal, gone.signal]) };
    const copier = await copierOf(flags, serving);
    const isKept = flags.session !== undefined && lane?.store !== undefined;
    if (copier && !isKept && NO_SANDBOXES.includes(lane?.type ?? "")) throw new Error(NEEDS_SANDBOX);
    if (flags.printConfig) {
      await job.print(
        "stdout",
        toJson({ mcpServers: { execenv: { ...clientEntry(flags), ...variablesFor(lane?.type) } } }),
      );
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

/** With absolute paths, since a client starts its servers in a folder and with a PATH of its own. */
function clientEntry({
  lane,
  config,
  session,
  wait,
  copy,
  exclude = [],
  gitignore,
  backgroundAfter,
}: McpFlags): object {
  const file = findFile(config);
  const flags = [
    ["--config", file && resolve(file)],
    ["--lane", lane],
    ["--session", session],
    ["--wait", wait],
    ["--copy", copy && resolve(copy)],
    ...exclude.map((glob) => ["--exclude", glob]),
    ["--background-after", backgroundAfter],
  ];
  const script = process.argv[1] ?? "";
  const args = [
    existsSync(script) ? realpathSync(script) : script,
    "mcp",
    ...flags.filter(([, value]) => value !== undefined).flat(),
    ...(gitignore ? ["--gitignore"] : []),
  ];
  return { command: process.execPath, args };
}

function variablesFor(type: string = ""): { env?: Record<string, string> } {
  const names = Object.hasOwn(ADDRESSES, type) ? ADDRESSES[type] : undefined;
  const entries = Object.entries(process.env).filter(([name, value]) => value && names?.includes(name));
  return entries.length > 0 ? { env: Object.fromEntries(entries) as Record<string, string> } : {};
}
