import { randomUUID } from "node:crypto";
import { type Backend, defineEnv, type ExecutionEnv, type OpenContext } from "@execenv/core";
import { failure, show } from "@execenv/core/adapter";
import { type EnvRequest, FEATURES, type Placement } from "../protocol/greetings.ts";
import { type Description, descriptionRule } from "../protocol/methods.ts";
import { createCommandBackend } from "./commands.ts";
import { Connection } from "./connection.ts";
import { createFileBackend } from "./files.ts";
import { findRoute } from "./find-route.ts";
import { keepLease } from "./lease.ts";
import { checkDeviceOptions, type DeviceOptions, placementOf, sessionFolder } from "./options.ts";
import { dialPort } from "./ports.ts";

/**
 * An env on an enrolled device, as the user who runs its executor and with no isolation. It does no I/O, so a device
 * that is offline still gives an env. Bad options throw a `ConfigError`.
 *
 * @example
 * ```ts
 * await using env = createDeviceEnv({ hub, sessionId: "task-7" });
 * const run = await env.exec("git status");
 * ```
 */
export function createDeviceEnv(options: DeviceOptions): ExecutionEnv {
  checkDeviceOptions(options);
  const settled = { ...options };
  const env = defineEnv({
    kind: "device",
    options: settled,
    canonicalPathAuthoritative: true,
    reattaches: true,
    known: { cwd: sessionFolder(settled) },
    features: FEATURES,
    open: (context) => openBackend(settled, placement, context),
  });
  const placement = placementOf(settled);
  return env;
}

async function openBackend(options: DeviceOptions, placement: Placement, context: OpenContext): Promise<Backend> {
  const { abortSignal, connectTimeoutMs, leaseMs } = context;
  const request: EnvRequest = {
    env: { id: randomUUID(), leaseMs, shell: options.shell },
    placement,
    attempt: 0,
  };
  const route = await findRoute(options, request, connectTimeoutMs, abortSignal);
  const { deviceId, workspaceRoot, features } = route;
  // From now on the env belongs to this device, wherever its session goes.
  let attempt = 0;
  const again = (): EnvRequest => ({ ...request, placement: { ...placement, deviceId }, attempt: ++attempt });
  const connection = new Connection(route, (signal) => findRoute(options, again(), connectTimeoutMs, signal));
  context.defer("close the connection to the hub", () => connection.close());
  const cwd = sessionFolder(options) ?? workspaceRoot;
  if (!cwd.startsWith("/")) {
    const message = `The workspaceRoot of ${deviceId} is ${show(workspaceRoot)}, which is not absolute. Give a sessionCwd, or enrol it again.`;
    throw failure("config.device_cwd_invalid", message);
  }

  context.defer("end the env on the device", () => connection.tell("env.close", {}));
  const described = await connection.ask<Description>("env.describe", {}, descriptionRule, abortSignal);
  context.defer("stop renewing the lease", keepLease(connection, leaseMs, described.incarnation, context.logger));
  const { rootSessionId } = placement;
  return {
    handle: { version: 1, kind: "device", deviceId, ...(rootSessionId !== undefined && { rootSessionId }) },
    target: described.target,
    cwd,
    // One that no one has declared only serves to check the env's own.
    home: described.isHomeDeclared || options.homeDir !== undefined ? described.home : undefined,
    cdPath: described.cdPath,
    files: createFileBackend(connection),
    pinnedFiles: features.includes("withoutSymlinks") ? createFileBackend(connection, true) : undefined,
    commands: createCommandBackend(connection, features.includes("pty")),
    ports: features.includes("ports")
      ? { dial: (port, signal) => dialPort(connection, port, signal) }
      : { remedy: "Upgrade execenv on the device." },
  };
}
