import type { ContainerInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { inspectExecs } from "../exec/inspect.ts";

/** The mark that each env leaves on a container that it resumes. marks.ts says what a mark is. */
export const RESUMED_MARK = "execenv-resumed";

/** Notices when another env resumes a container that this env owns. */
export class TakeoverCheck {
  readonly #daemon: Daemon;
  /** Execs that need no look. Those that exist at the first check are of this env and of earlier owners. */
  #known: Set<string> | undefined;
  #isTakenOver: boolean = false;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  /** Saves the request that would inspect one of this env's own execs. */
  skip(execId: string): void {
    this.#known?.add(execId);
  }

  async isTakenOver({ ExecIDs }: ContainerInspectInfo, abortSignal: AbortSignal | undefined): Promise<boolean> {
    const known = (this.#known ??= new Set(ExecIDs));
    const unknown = (ExecIDs ?? []).filter((id) => !known.has(id));
    const execs = await inspectExecs(this.#daemon, unknown, abortSignal);
    this.#known = new Set(ExecIDs);
    this.#isTakenOver ||= execs.some(({ ProcessConfig }) => ProcessConfig?.entrypoint === RESUMED_MARK);
    return this.#isTakenOver;
  }
}
