import { checkOptions, completeLogger, expecting } from "@execenv/core/adapter";
import { DEFAULT_KEEP_ALIVE_MS } from "../protocol/wire.ts";
import { ROUTER, type Router } from "../route.ts";
import { mount } from "./attach.ts";
import { createFileStore } from "./file-store.ts";
import { lockFolder } from "./folder-lock.ts";
import { Gate } from "./gate.ts";
import { Online } from "./online.ts";
import { operationsFor } from "./operations.ts";
import { checkHubOptions } from "./options.ts";
import { place } from "./placement.ts";
import { Records } from "./records.ts";
import { shuttingDown } from "./refusals.ts";
import { answerRequest } from "./requests.ts";
import { Sockets } from "./sockets.ts";
import type { Asker, HubState } from "./state.ts";
import { Turns } from "./turns.ts";
import type { Hub, HubOptions } from "./types.ts";

const DEFAULT_MAX_CONNECTIONS = 10_000;
const THIS_PROCESS: Asker = { admin: true };

const pathRule = expecting(
  'a path such as "/execenv"',
  (value) => typeof value === "string" && /^\/[\w.~/-]*$/.test(value),
);

/**
 * A hub, which serves nothing until it is attached to a server. Bad options, and a folder that cannot be created or
 * that another hub is using, throw a `ConfigError`.
 *
 * @example
 * ```ts
 * await using hub = createHub({ store: "hub-records" });
 * hub.attach(server);
 * ```
 */
export function createHub(options: HubOptions): Hub {
  checkHubOptions(options);
  const { store, authorize, keepAliveMs = DEFAULT_KEEP_ALIVE_MS, maxConnections = DEFAULT_MAX_CONNECTIONS } = options;
  const logger = completeLogger(options.logger);
  const records = new Records(typeof store === "string" ? createFileStore(store) : store, logger);
  const unlock = typeof store === "string" ? lockFolder(store, logger) : undefined;
  const state: HubState = { records, online: new Online(), turns: new Turns(), authorize, keepAliveMs, logger };
  const gate = new Gate(options);
  const sockets = new Sockets(state, gate, maxConnections);
  const unmounts: (() => void)[] = [];
  let closing: Promise<void> | undefined;

  const close = (): Promise<void> => {
    for (const unmount of unmounts.splice(0)) unmount();
    return (closing ??= sockets.close().finally(unlock));
  };

  const hub: Hub & Router = {
    ...operationsFor(state, THIS_PROCESS),
    attach(server, attachOptions = {}) {
      checkOptions("attach", attachOptions, { path: pathRule });
      if (closing) throw shuttingDown();
      unmounts.push(
        mount(server, attachOptions.path ?? "/execenv", {
          request: (...args) => answerRequest(state, gate, ...args),
          upgrade: (...args) => sockets.upgrade(...args),
        }),
      );
    },
    close,
    [Symbol.asyncDispose]: close,
    [ROUTER]: (request) => (closing ? Promise.reject(shuttingDown()) : place(state, THIS_PROCESS, request)),
  };
  return hub;
}
