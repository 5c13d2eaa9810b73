// A container's labels are immutable, so they cannot record a change of owner. A marker records it instead. A marker is
// an exec that is created and never started: the daemon keeps it while the container runs, and no command in the
// container can remove it.
import type { ContainerInspectInfo, ExecInspectInfo } from "dockerode";
import { type Daemon, REQUEST_TIMEOUT_MS } from "../daemon/daemon.ts";

type Marker = "execenv-created" | "execenv-handed-over" | "execenv-resumed";

/** Resolves to the id of the marker's exec. */
export async function addMarker(daemon: Daemon, id: string, marker: Marker): Promise<string> {
  const timeout = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  const action = "mark the container's owner";
  return (await daemon.call(action, timeout, (api) => api.getContainer(id).exec({ Cmd: [marker] }))).id;
}

/** Inspects these execs, and leaves out any that the daemon has discarded. */
export async function inspectExecs(
  daemon: Daemon,
  ids: readonly string[],
  abortSignal: AbortSignal | undefined,
): Promise<ExecInspectInfo[]> {
  const requests = ids.map((id) => daemon.find("inspect an exec", abortSignal, (api) => api.getExec(id).inspect()));
  return (await Promise.all(requests)).filter((exec) => exec !== undefined);
}

export function isMarker({ ProcessConfig }: ExecInspectInfo): boolean {
  return String(ProcessConfig?.entrypoint).startsWith("execenv-");
}

/** Whether the env that created the container still owns it. False if a daemon restart has discarded the markers. */
export async function isOwnedByCreator(
  daemon: Daemon,
  { ExecIDs }: ContainerInspectInfo,
  abortSignal: AbortSignal | undefined,
): Promise<boolean> {
  const execs = await inspectExecs(daemon, ExecIDs ?? [], abortSignal);
  const has = (marker: Marker): boolean => execs.some(({ ProcessConfig }) => ProcessConfig?.entrypoint === marker);
  return has("execenv-created") && !has("execenv-handed-over");
}

/** Notices when another env resumes a container that this env owns. */
export class TakeoverCheck {
  readonly #daemon: Daemon;
  /** Execs that need no inspection. Those present at the first check belong to this env or an earlier owner. */
  #seenExecIds: Set<string> | undefined;
  #isTakenOver: boolean = false;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  /** Registers one of this env's own execs, which saves the request that would inspect it. */
  skip(execId: string): void {
    this.#seenExecIds?.add(execId);
  }

  async isTakenOver({ ExecIDs }: ContainerInspectInfo, abortSignal: AbortSignal | undefined): Promise<boolean> {
    const known = (this.#seenExecIds ??= new Set(ExecIDs));
    const unknown = (ExecIDs ?? []).filter((id) => !known.has(id));
    const execs = await inspectExecs(this.#daemon, unknown, abortSignal);
    this.#seenExecIds = new Set(ExecIDs);
    this.#isTakenOver ||= execs.some(({ ProcessConfig }) => ProcessConfig?.entrypoint === "execenv-resumed");
    return this.#isTakenOver;
  }
}
