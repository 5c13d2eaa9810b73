import type { Backend, PinnedFileBackend, Variables } from "@execenv/core";
import type { IncomingCall } from "../protocol/call.ts";
import type { Launch, Method, Requests } from "../protocol/methods.ts";
import type { Access, CommandNotice } from "./notices.ts";
import type { Tenant } from "./tenant.ts";

/** What a method works with. */
export interface Scope {
  call: IncomingCall;
  abortSignal: AbortSignal;
  tenant: Tenant;
  backend: Backend;
  /** The backend's ordinary or pinned file calls, as the request asks. */
  files: PinnedFileBackend;
  /** The home that the device's owner has declared. */
  homeDir: string | undefined;
  /** Shows the owner a command, and gives its variables. No command starts without this. */
  announce(this: void, launch: Launch & { hasInput?: boolean }, kind: CommandNotice["kind"]): Promise<Variables>;
  /** Shows the owner an access that the request does not name itself. It throws if that is refused. */
  showAccess(this: void, access: Access): Promise<void>;
}

/** The methods of some groups. What one returns is sent as the call's last value. */
export type Handlers<Group extends string> = {
  [Name in Method & `${Group}.${string}`]: (request: Requests[Name], scope: Scope) => Promise<unknown>;
};
