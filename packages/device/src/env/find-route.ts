import { failure, untilAborted } from "@execenv/core/adapter";
import { dial } from "../protocol/dial.ts";
import { type EnvRequest, FEATURES, hello, parseWelcome, selectedDeviceRule } from "../protocol/greetings.ts";
import { Caller } from "../protocol/multiplexer.ts";
import { DEFAULT_KEEP_ALIVE_MS, MAX_SILENT_INTERVALS, type PeerSocket } from "../protocol/peer-socket.ts";
import { ROUTER, type Route, type Router } from "../route.ts";
import { endpointUrl, parse } from "../rules.ts";
import type { DeviceOptions } from "./options.ts";

const MIN_PING_INTERVAL_MS = 1500;

/** Asks the hub for a route to the device: directly if it is in this process, and otherwise over a WebSocket. */
export function findRoute(
  { hub, token, keepAliveMs = DEFAULT_KEEP_ALIVE_MS }: DeviceOptions,
  request: EnvRequest,
  timeoutMs: number,
  abortSignal: AbortSignal,
): Promise<Route> {
  if (typeof hub === "string") {
    return dial({ url: endpointUrl(hub, "env"), token, timeoutMs, abortSignal }, (peer) =>
      handshake(peer, request, keepAliveMs),
    );
  }
  const pendingRoute = (hub as unknown as Router)[ROUTER](request);
  return untilAborted(pendingRoute, abortSignal).catch((thrown: unknown) => {
    pendingRoute.then((route) => route.close()).catch(() => {});
    throw thrown;
  });
}

async function handshake(peer: PeerSocket, request: EnvRequest, keepAliveMs: number): Promise<Route> {
  peer.sendGreeting({ ...hello(FEATURES), ...request });
  const greeting = await peer.readGreeting();
  const { features } = parseWelcome(greeting);
  const { deviceId, workspaceRoot } = parse(greeting, selectedDeviceRule);
  const caller = new Caller(peer);
  // With a short lease, ping more often, so that a dead connection is detected before the lease expires.
  peer.startKeepAlive(
    Math.min(keepAliveMs, Math.max(request.env.leaseMs / MAX_SILENT_INTERVALS, MIN_PING_INTERVAL_MS)),
  );
  return {
    deviceId,
    workspaceRoot,
    features,
    get isOpen() {
      return !peer.endReason;
    },
    open: (method) => caller.open({ method }),
    flush: () => peer.flush(),
    close() {
      peer.close(failure("destroyed", "The env has been destroyed."));
      return peer.closed;
    },
  };
}
