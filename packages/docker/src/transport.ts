import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import { trustingWorkspace } from "@execenv/posix/internal";
import { SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { Container } from "./container/container.ts";

const SHELL = "sh";

/** Opens each channel as a Docker exec, on its own connection to the daemon. */
export class DockerTransport implements Transport {
  readonly #container: Container;
  readonly #user: string | undefined;
  readonly #preopened: Promise<Channel>[] = [];

  constructor(container: Container, user: string | undefined) {
    this.#container = container;
    this.#user = user;
  }

  async open(argv: readonly string[], { pty, abortSignal }: ChannelOptions = {}): Promise<Channel> {
    if (pty) return this.#exec(argv, abortSignal, true);
    const ready = argv.length === 1 && argv[0] === SHELL ? this.#preopened.shift() : undefined;
    return ready ?? this.#exec(argv, abortSignal);
  }

  /** Starts `sh` now. The next `open(["sh"])` returns this channel instead of starting another. */
  preopenShell(abortSignal: AbortSignal): Promise<Channel> {
    const shell = this.#exec([SHELL], abortSignal);
    shell.catch(() => {});
    this.#preopened.push(shell);
    return shell;
  }

  /** Adds /workspace to git's safe.directory only in execenv's own sandboxes, never in somebody else's container. */
  #exec(argv: readonly string[], abortSignal: AbortSignal | undefined, terminal: boolean = false): Promise<Channel> {
    const isSandbox = this.#container.info.Config.Labels?.[SANDBOX_LABEL] !== undefined;
    return this.#container.exec(isSandbox ? trustingWorkspace(argv) : argv, this.#user, abortSignal, { terminal });
  }
}
