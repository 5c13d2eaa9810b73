import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import { trustingWorkspace } from "@execenv/posix/internal";
import { SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { Container } from "./container/container.ts";

const SHELL = "sh";

/** Each channel is an exec, on a connection of its own. */
export class DockerTransport implements Transport {
  readonly #container: Container;
  readonly #user: string | undefined;
  readonly #openedAhead: Promise<Channel>[] = [];

  constructor(container: Container, user: string | undefined) {
    this.#container = container;
    this.#user = user;
  }

  async open(argv: readonly string[], { pty, abortSignal }: ChannelOptions = {}): Promise<Channel> {
    if (pty) return this.#exec(argv, abortSignal, true);
    const ready = argv.length === 1 && argv[0] === SHELL ? this.#openedAhead.shift() : undefined;
    return ready ?? this.#exec(argv, abortSignal);
  }

  /** Starts a bare shell now, which a later `open` gives out. */
  openAhead(abortSignal: AbortSignal): Promise<Channel> {
    const shell = this.#exec([SHELL], abortSignal);
    shell.catch(() => {});
    this.#openedAhead.push(shell);
    return shell;
  }

  /** In a container that is not one of our sandboxes, what git trusts is for its owner to say. */
  #exec(argv: readonly string[], abortSignal: AbortSignal | undefined, terminal: boolean = false): Promise<Channel> {
    const isSandbox = this.#container.info.Config.Labels?.[SANDBOX_LABEL] !== undefined;
    return this.#container.exec(isSandbox ? trustingWorkspace(argv) : argv, this.#user, abortSignal, { terminal });
  }
}
