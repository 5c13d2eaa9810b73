import { show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import { trustingWorkspace } from "@execenv/posix/internal";
import { SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { Container } from "./container/container.ts";
import { askShell } from "./exec/ask-shell.ts";

const SHELL = "sh";
const UNKNOWN_USER = /unable to find (user|group)|no matching entries in|uids and gids must be/i;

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
    return this.#container.exec(isSandbox ? trustingWorkspace(argv) : argv, this.#user, abortSignal, terminal);
  }
}

/**
 * Opens the transport to an existing container, and checks that `user` exists there. Older daemons accept an exec for
 * an unknown user, and report the error only in its output. Any other failure is left for the engine to report.
 */
export async function openAttachedTransport(
  container: Container,
  user: string | undefined,
  abortSignal: AbortSignal,
): Promise<DockerTransport> {
  const transport = new DockerTransport(container, user);
  const first = await transport.preopenShell(abortSignal).catch(() => undefined);
  if (!first) return transport;
  const second = transport.preopenShell(abortSignal);
  const answer = await askShell(first, "echo ok\n", abortSignal);
  if (answer === "ok") return transport;
  if (UNKNOWN_USER.test(answer)) {
    const advice = 'Set "user" to a name that it knows, or to a uid.';
    const message = `Docker could not start a shell in the container ${show(container.name)}: ${answer}. ${advice}`;
    throw permanentFailure("refused", message);
  }
  // The check has consumed some of the shell's output, which the engine needs in full. Give the engine new shells.
  for (const shell of [first, await second.catch(() => undefined)]) void shell?.close();
  return new DockerTransport(container, user);
}
