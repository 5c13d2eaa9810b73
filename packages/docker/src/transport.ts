import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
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
    if (pty) return this.#container.exec(argv, this.#user, abortSignal, { terminal: true });
    const ready = argv.length === 1 && argv[0] === SHELL ? this.#openedAhead.shift() : undefined;
    return ready ?? this.#container.exec(argv, this.#user, abortSignal);
  }

  /** Starts a bare shell now, which a later `open` gives out. */
  openAhead(abortSignal: AbortSignal): Promise<Channel> {
    const shell = this.#container.exec([SHELL], this.#user, abortSignal);
    shell.catch(() => {});
    this.#openedAhead.push(shell);
    return shell;
  }
}
