import { messageOf, printable } from "@execenv/core/adapter";
import type { ProvisionContext, Provisioned } from "@execenv/posix";
import { sandboxTakenOver } from "@execenv/posix/internal";
import type { Access } from "./access.ts";
import { Api } from "./cloud/api.ts";
import { isTakenOver, withdraw } from "./cloud/claims.ts";
import { attachTo } from "./cloud/existing-sandbox.ts";
import { Lifetime } from "./cloud/lifetime.ts";
import { NewSandbox } from "./cloud/new-sandbox.ts";
import { pause, wake } from "./cloud/suspension.ts";
import { MAX_SILENT_BEATS } from "./envd/channel.ts";
import { Envd } from "./envd/envd.ts";
import type { E2bOptions } from "./options.ts";
import { SandboxTransport } from "./transport.ts";

/** The smallest plan refuses more. */
const MAX_DEFAULT_LIFETIME_MS = 3_600_000;
const DEFAULT_KEEP_ALIVE_MS = 15_000;
/** E2B's proxies close what has been quiet for ten minutes. */
const MAX_KEEP_ALIVE_MS = 300_000;

/** Creates, wakes or reaches the sandbox, and starts to renew it. Releasing kills only one that the env owns. */
export async function provisionE2b(
  options: E2bOptions,
  access: Access,
  context: ProvisionContext,
): Promise<Provisioned> {
  const { sandboxId: id, connectTimeoutMs } = options;
  const { lease, resume } = context;
  const { lifetimeMs = Math.min(lease.patienceMs, MAX_DEFAULT_LIFETIME_MS) } = options;
  const lifetimeSeconds = toSeconds(lifetimeMs);
  const keepAliveSeconds = toSeconds(Math.min(options.keepAliveMs ?? DEFAULT_KEEP_ALIVE_MS, MAX_KEEP_ALIVE_MS));
  const owned = id === undefined;
  const api = new Api(access);
  const newSandbox = new NewSandbox(api, options);
  try {
    const woken = resume && (await wake(api, resume, { ...options, lifetimeSeconds }, context));
    const sandbox =
      woken ??
      (await (owned
        ? newSandbox.create(lifetimeSeconds, context)
        : attachTo(api, { id, lifetimeSeconds, connectTimeoutMs }, context)));
    const { sandboxID: sandboxId } = sandbox;
    if (woken && !woken.trafficAccessToken && !options.publicPorts) context.logger.warn(publicPortsWarning(sandboxId));
    const envd = new Envd(sandbox, api.routeTo(sandbox), MAX_SILENT_BEATS * keepAliveSeconds * 1000);
    const lifetime = new Lifetime(api, sandboxId, lifetimeSeconds, context);
    const transport = new SandboxTransport(
      envd,
      keepAliveSeconds,
      async () => !(await lifetime.diagnose()),
      owned && !resume,
    );
    const disconnect = (): void => {
      lifetime.stop();
      transport.close();
    };
    async function suspend(): Promise<void> {
      if (await isTakenOver(envd, woken?.claimTag)) throw sandboxTakenOver(`E2B sandbox ${sandboxId}`);
      // Else the engine's shells would wake with it, and wait for good.
      await transport.endProcesses().catch((error: unknown) => context.logger.warn(printable(messageOf(error))));
      await pause(api, sandboxId, lifetime);
      disconnect();
    }
    async function leaveAwake(): Promise<void> {
      await Promise.all([transport.endProcesses(), withdraw(envd, woken?.claimTag)]);
    }
    if (resume) newSandbox.adopt(sandboxId);
    return {
      transport,
      handle: { version: 1, kind: "e2b", apiUrl: api.url, sandboxId, owned },
      // Output waits in envd and in each of the proxies before it.
      deepBuffers: true,
      disposable: owned,
      expiry: owned && lifetimeMs <= lease.patienceMs ? "service" : undefined,
      ...(owned && { suspend }),
      putBack: () => (woken?.wasPaused ? suspend() : leaveAwake()).finally(disconnect),
      signalAsRoot: (signal, pids) => transport.signalAsRoot(signal, pids),
      diagnose: () => lifetime.diagnose().finally(() => lifetime.isOver && transport.close()),
      async release() {
        lifetime.stop();
        const isAnothers = !owned || (!lifetime.isOver && (await isTakenOver(envd, woken?.claimTag)));
        try {
          if (isAnothers && !lifetime.isOver) await transport.endProcesses();
        } finally {
          disconnect();
        }
        if (!isAnothers) await newSandbox.remove();
      },
    };
  } catch (error) {
    await newSandbox.remove().catch((failure: unknown) => context.logger.warn(printable(messageOf(failure))));
    throw error;
  }
}

/** E2B cannot close the ports of a sandbox that exists, and refusing to resume it would lose its files. */
function publicPortsWarning(sandboxId: string): string {
  const remedy = 'Copy its files to a new sandbox, or accept that with "publicPorts: true".';
  return `E2B sandbox ${sandboxId} has public ports: anyone who knows its id can reach its servers. ${remedy}`;
}

function toSeconds(ms: number): number {
  return Math.ceil(ms / 1000);
}
