import type { ContainerInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { inspectExecs } from "../exec/inspect.ts";

/** The marker that an env adds to a container when it resumes it. */
export const RESUMED_MARKER = "execenv-resumed";

/** Notices when another env resumes a container that this env owns. */
export class TakeoverCheck {
  readonly #daemon: Daemon;
  /**
   * Execs that need not be inspected again. Those present at the first check belong to this env or an earlier owner.
   */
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
    this.#isTakenOver ||= execs.some(({ ProcessConfig }) => ProcessConfig?.entrypoint === RESUMED_MARKER);
    return this.#isTakenOver;
  }
}
