import type { ExecutionEnv } from "@execenv/core";
import type { Rig, Route } from "../rig.ts";
import type { Client } from "./client.ts";

/** What a user would otherwise pick, that at its best, and that with its protocol driven by hand. */
export const PEER_ROLES = ["usual", "tuned", "byHand"] as const;

export type PeerRole = (typeof PEER_ROLES)[number];

export interface Peer {
  name: string;
  client: Client;
}

export interface Lane {
  name: string;
  /** It has no link that could be delayed. */
  isLocal?: boolean;
  /** A connected env, and such peers as there are, which work on the same target by the same route. */
  open(rig: Rig, route: Route): Promise<{ env: ExecutionEnv } & Partial<Record<PeerRole, Peer>>>;
}
