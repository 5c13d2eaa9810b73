import { checkOptions, completeLogger } from "@execenv/core/adapter";
import { KeyedSlots } from "@execenv/core/internal";
import { DEFAULT_KEEP_ALIVE_MS } from "../protocol/peer-socket.ts";
import { ROUTER, type Router } from "../route.ts";
import { stringRule } from "../rules.ts";
import { mount } from "./attach.ts";
import { shuttingDown } from "./errors.ts";
import { createFileStore } from "./file-store.ts";
import { lockFolder } from "./folder-lock.ts";
import { OnlineDevices } from "./online-devices.ts";
import { operationsFor } from "./operations.ts";
import { type HubOptions, hubOptionRules } from "./options.ts";
import { PeerConnections } from "./peer-connections.ts";
import { createRoute } from "./placement.ts";
import { Records } from "./records.ts";
import { type Principal, RequestChecks } from "./request-checks.ts";
import { handleRequest } from "./requests.ts";
import type { HubState } from "./state.ts";
import type { Hub } from "./types.ts";

const DEFAULT_MAX_CONNECTIONS = 10_000;
const THIS_PROCESS: Principal = { admin: true };

const pathRule = stringRule('a path such as "/execenv"', (text) => /^\/[\w.~/-]*$/.test(text));

/**
 * Creates a hub. It serves nothing until it is attached to an HTTP server. Throws a `ConfigError` for invalid options,
 * and for a `store` folder that cannot be created or that another hub is using.
 *
 * @example
 * ```ts
 * await using hub = createHub({ store: "hub-records" });
 * hub.attach(server);
 * ```
 */
export function createHub(options: HubOptions): Hub {
  checkOptions("createHub", options, hubOptionRules);
  const { store, authorize, keepAliveMs = DEFAULT_KEEP_ALIVE_MS, maxConnections = DEFAULT_MAX_CONNECTIONS } = options;
  const logger = completeLogger(options.logger);
  const records = new Records(typeof store === "string" ? createFileStore(store) : store, logger);
  const unlock = typeof store === "string" ? lockFolder(store, logger) : undefined;
  const locks = new KeyedSlots(1);
  const checks = new RequestChecks(options);
  const state: HubState = { records, online: new OnlineDevices(), checks, locks, authorize, keepAliveMs, logger };
  const connections = new PeerConnections(state, maxConnections);
  const unmounts: (() => void)[] = [];
  let closing: Promise<void> | undefined;

  const close = (): Promise<void> => {
    for (const unmount of unmounts.splice(0)) unmount();
    return (closing ??= connections.close().finally(unlock));
  };

  const hub: Hub & Router = {
    ...operationsFor(state, THIS_PROCESS),
    attach(server, attachOptions = {}) {
      checkOptions("attach", attachOptions, { path: pathRule });
      if (closing) throw shuttingDown();
      unmounts.push(
        mount(server, attachOptions.path ?? "/execenv", {
          request: (...args) => handleRequest(state, ...args),
          upgrade: (...args) => connections.upgrade(...args),
        }),
      );
    },
    close,
    [Symbol.asyncDispose]: close,
    [ROUTER]: (request) => (closing ? Promise.reject(shuttingDown()) : createRoute(state, THIS_PROCESS, request)),
  };
  return hub;
}
