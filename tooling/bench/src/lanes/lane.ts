import type { ExecutionEnv } from "@execenv/core";
import type { Rig, Route } from "../rig.ts";
import type { Client } from "./client.ts";

/** The kinds of peer: the library that a user would otherwise pick, the same tuned, and hand-written requests. */
export const PEER_ROLES = ["usual", "tuned", "byHand"] as const;

export type PeerRole = (typeof PEER_ROLES)[number];

export interface Peer {
  name: string;
  client: Client;
}

export interface Lane {
  name: string;
  /** The lane has no network connection, so it is not measured with a delay. */
  isLocal?: boolean;
  /** Returns a connected env and the lane's peers, which use the same target and the same route. */
  open(rig: Rig, route: Route): Promise<{ env: ExecutionEnv } & Partial<Record<PeerRole, Peer>>>;
}
