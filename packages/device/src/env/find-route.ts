import { failure, untilAborted } from "@execenv/core/adapter";
import { dial } from "../protocol/dial.ts";
import { type EnvRequest, FEATURES, hello, type Placed, placedRule, readWelcome } from "../protocol/greetings.ts";
import { Caller } from "../protocol/links.ts";
import { DEFAULT_KEEP_ALIVE_MS, SILENT_BEATS, type Wire } from "../protocol/wire.ts";
import { ROUTER, type Route, type Router } from "../route.ts";
import { parse, routeOf } from "../rules.ts";
import type { DeviceOptions } from "./options.ts";

const MIN_LEASE_BEAT_MS = 1500;

/** Asks the hub for a route, be it in this process or another. */
export function findRoute(
  { hub, token, keepAliveMs = DEFAULT_KEEP_ALIVE_MS }: DeviceOptions,
  request: EnvRequest,
  timeoutMs: number,
  abortSignal: AbortSignal,
): Promise<Route> {
  if (typeof hub === "string") {
    return dial({ url: routeOf(hub, "env"), token, timeoutMs, abortSignal }, (wire) => ask(wire, request, keepAliveMs));
  }
  const placing = (hub as unknown as Router)[ROUTER](request);
  return untilAborted(placing, abortSignal).catch((thrown: unknown) => {
    placing.then((route) => route.close()).catch(() => {});
    throw thrown;
  });
}

async function ask(wire: Wire, request: EnvRequest, keepAliveMs: number): Promise<Route> {
  wire.greet({ ...hello(FEATURES), ...request });
  const greeting = await wire.greeting();
  const { features } = readWelcome(greeting);
  const { deviceId, workspaceRoot } = parse<Placed>(greeting, placedRule);
  const link = new Caller(wire);
  // A connection that has died in silence must be noticed before the lease lapses.
  wire.watch(Math.min(keepAliveMs, Math.max(request.env.leaseMs / SILENT_BEATS, MIN_LEASE_BEAT_MS)));
  return {
    deviceId,
    workspaceRoot,
    features,
    get isOpen() {
      return !wire.reason;
    },
    open: (method) => link.open({ method }),
    flush: () => wire.flush(),
    close() {
      wire.close(failure("destroyed", "The env has been destroyed."));
      return wire.closed;
    },
  };
}
