import { EnvError } from "@execenv/core";
import { failure, messageOf, printable } from "@execenv/core/adapter";
import type { ProvisionContext, Provisioned } from "@execenv/posix";
import { attach, enter } from "./container/attach.ts";
import type { Container } from "./container/container.ts";
import { OwnedContainer } from "./container/owned-container.ts";
import { prepareTemp, prepareWorkspace } from "./container/workspace.ts";
import { describeClient } from "./daemon/client-files.ts";
import { Daemon, DEFAULT_KEEP_ALIVE_MS } from "./daemon/daemon.ts";
import { findDaemon } from "./daemon/discovery.ts";
import type { DockerOptions } from "./options.ts";
import { DockerTransport } from "./transport.ts";

/** Finds the daemon, and creates a container or attaches to one. If that fails, what was created is removed. */
export async function provisionDocker(options: DockerOptions, context: ProvisionContext): Promise<Provisioned> {
  const { abortSignal, logger } = context;
  const daemon = new Daemon(await findDaemon(options, describeClient()), options.keepAliveMs);
  const owned = options.image === undefined ? undefined : new OwnedContainer(daemon, options.image, options);
  const release = async (): Promise<void> => {
    try {
      await owned?.remove();
    } finally {
      daemon.close();
    }
  };
  try {
    await daemon.greet(abortSignal);
    const container = owned ? await owned.start(context) : await attach(daemon, options.container ?? "", abortSignal);
    const transport = owned
      ? await prepare(daemon, container, abortSignal)
      : await enter(container, options.user?.toString(), abortSignal);
    const { name, info } = container;
    return {
      transport,
      handle: { version: 1, kind: "docker", dockerHost: daemon.url, id: info.Id, name, owned: owned !== undefined },
      keepAliveMs: options.keepAliveMs ?? DEFAULT_KEEP_ALIVE_MS,
      // For no limit, the daemon says null, 0 or -1.
      maxProcesses: Math.max(info.HostConfig.PidsLimit ?? 0, 0) || undefined,
      release,
      diagnose: () => container.diagnose(),
    };
  } catch (thrown) {
    await release().catch((error: unknown) =>
      logger.warn(`Could not remove the container: ${printable(messageOf(error))}`),
    );
    throw thrown;
  }
}

async function prepare(daemon: Daemon, container: Container, abortSignal: AbortSignal): Promise<DockerTransport> {
  const transport = new DockerTransport(container, undefined);
  try {
    const first = await transport.openAhead(abortSignal);
    // The engine begins with two shells. Some daemons start one exec at a time, and this one must not overtake the first.
    void transport.openAhead(abortSignal);
    await prepareWorkspace(daemon, container, first, abortSignal);
    await prepareTemp(daemon, container, first, abortSignal);
    return transport;
  } catch (thrown) {
    const isRefusal = thrown instanceof EnvError && thrown.reason === "refused";
    const cause = (isRefusal && (await container.diagnose())) || thrown;
    if (!(cause instanceof EnvError && cause.code === "environment_lost")) throw cause;
    // No env has worked in it yet, so nothing is lost, and a later call may try again.
    const advice = `Check that "docker run --entrypoint sh ${container.info.Config.Image}" works on this daemon.`;
    const message = cause.message.replace(/Create a new env\.$/, `It had only just started. ${advice}`);
    throw failure("connect_failed", message, { reason: cause.reason, retryable: cause.reason === "removed" });
  }
}
