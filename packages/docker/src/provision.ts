import { EnvError } from "@execenv/core";
import { failure, messageOf, printable, untilAborted } from "@execenv/core/adapter";
import type { ProvisionContext, Provisioned } from "@execenv/posix";
import { attach, enter } from "./container/attach.ts";
import type { Container } from "./container/container.ts";
import { leaveMark } from "./container/marks.ts";
import { OwnedContainer } from "./container/owned-container.ts";
import { removeContainer } from "./container/removal.ts";
import { pause, wake } from "./container/suspension.ts";
import { prepareCache, prepareTemp, prepareWorkspace } from "./container/workspace.ts";
import { describeClient } from "./daemon/client-files.ts";
import { Daemon, DEFAULT_KEEP_ALIVE_MS } from "./daemon/daemon.ts";
import { findDaemon } from "./daemon/discovery.ts";
import type { DockerOptions } from "./options.ts";
import { DockerTransport } from "./transport.ts";

/** Finds the daemon, and creates, wakes or attaches to a container. If that fails, what was created is removed. */
export async function provisionDocker(options: DockerOptions, context: ProvisionContext): Promise<Provisioned> {
  const { abortSignal, logger, resume, lease } = context;
  const endpoint = await findDaemon(daemonChoice(options), describeClient());
  const daemon = new Daemon(endpoint, options.keepAliveMs);
  const created =
    resume || options.image === undefined ? undefined : new OwnedContainer(daemon, options.image, options, lease);
  const closing = (last: Promise<void> | undefined): Promise<void> =>
    Promise.resolve(last).finally(() => daemon.close());

  async function reach(): Promise<{ container: Container; transport: DockerTransport }> {
    if (resume) {
      const container = await wake(daemon, resume, abortSignal);
      container.watchForTakeover();
      return { container, transport: new DockerTransport(container, undefined) };
    }
    const container = await (created?.start(context) ?? attach(daemon, options.container ?? "", abortSignal));
    if (created) container.watchForTakeover();
    const transport = created
      ? await prepare(daemon, container, options.cache?.path, abortSignal)
      : await enter(container, options.user?.toString(), abortSignal);
    return { container, transport };
  }

  try {
    await daemon.greet(abortSignal);
    const { container, transport } = await reach();
    const { name, info } = container;
    const owned = options.container === undefined;
    const handle = { version: 1, kind: "docker", dockerHost: daemon.url, id: info.Id, name, owned };
    // Only a context has the certificates for its address.
    const way = endpoint.tls && endpoint.context ? { context: endpoint.context } : {};
    const removable = { name, id: info.Id, isTakenOver: () => container.isTakenOver() };
    return {
      transport,
      handle,
      keepAliveMs: options.keepAliveMs ?? DEFAULT_KEEP_ALIVE_MS,
      // For no limit, the daemon says null, 0 or -1.
      maxProcesses: Math.max(info.HostConfig.PidsLimit ?? 0, 0) || undefined,
      diagnose: () => container.diagnose(),
      release: () => closing(owned ? removeContainer(daemon, options, removable) : undefined),
      ...(owned && {
        handle: { ...handle, startedAt: info.State.StartedAt, ...way },
        expiry: "init",
        isTakenOver: removable.isTakenOver,
        suspend: () => pause(daemon, container).then(() => daemon.close()),
        putBack: () => closing(info.State.Paused ? pause(daemon, container) : undefined),
      }),
    };
  } catch (thrown) {
    await closing(created?.remove()).catch((error: unknown) =>
      logger.warn(`Could not remove the container: ${printable(messageOf(error))}`),
    );
    throw thrown;
  }
}

/** A handle says where its container is. Options win, for a daemon that this machine knows by another address. */
function daemonChoice({ dockerHost, context, resume }: DockerOptions): Pick<DockerOptions, "dockerHost" | "context"> {
  if (dockerHost || context || !resume) return { dockerHost, context };
  if (typeof resume.context === "string" && resume.context) return { context: resume.context };
  if (typeof resume.dockerHost === "string" && resume.dockerHost) return { dockerHost: resume.dockerHost };
  throw failure("invalid", "The handle does not name a daemon. Pass what suspend gave, unchanged.");
}

async function prepare(
  daemon: Daemon,
  container: Container,
  cachePath: string | undefined,
  abortSignal: AbortSignal,
): Promise<DockerTransport> {
  const transport = new DockerTransport(container, undefined);
  try {
    const first = await transport.openAhead(abortSignal);
    // The engine begins with two shells. Some daemons start one exec at a time, and this one must not overtake the first.
    void transport.openAhead(abortSignal);
    // Without this mark, a dead owner's container only waits for its lease.
    const marking = leaveMark(daemon, container.info.Id, "execenv-created").catch(() => {});
    await prepareWorkspace(daemon, container, first, abortSignal);
    await prepareTemp(daemon, container, first, abortSignal);
    if (cachePath !== undefined) await prepareCache(container, first, cachePath, abortSignal);
    await untilAborted(marking, abortSignal);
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
