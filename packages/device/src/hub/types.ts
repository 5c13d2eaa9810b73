import type { Server as HttpServer } from "node:http";
import type { Server as HttpsServer } from "node:https";
import type { EnvError, Result } from "@execenv/core";
import type { Device, DeviceList, Invite, InviteRequest } from "../protocol/hub-api.ts";

/** The result of a hub operation. */
export type HubResult<T> = Promise<Result<T, EnvError>>;

/** The operations of a hub, in this process or another. No method throws or rejects. */
export interface HubApi {
  /** Creates a one-time enrolment code for this owner. It is valid for 15 minutes by default, and 7 days at most. */
  invite(request: InviteRequest): HubResult<Invite>;
  /** Lists the devices that the caller may use. */
  listDevices(): HubResult<DeviceList>;
  /** Permanently revokes a device and disconnects it. Its executor kills all commands and stops. */
  revoke(deviceId: string): HubResult<void>;
  /** Routes future envs of a root session and its children to a device. Envs that are connected do not move. */
  bind(rootSessionId: string, deviceId: string): HubResult<void>;
  /** Removes a root session's binding to a device. It is idempotent. */
  unbind(rootSessionId: string): HubResult<void>;
}

/** A server that executors connect to, and that relays envs' calls to them. */
export interface Hub extends HubApi, AsyncDisposable {
  /** Serves the routes below `path`, `/execenv` by default. The server's own listeners get every other request. */
  attach(server: HttpServer | HttpsServer, options?: { path?: string | undefined }): void;
  /** Closes all connections, but not the HTTP servers. It is idempotent, and never throws. */
  close(): Promise<void>;
}

/** The argument of `authorize`. */
export interface AccessRequest {
  /** Later releases may add actions. `bind` is checked for both a session's new device and its previous one. */
  action: "connect" | "list" | "bind" | "revoke" | (string & {});
  device: Device;
  /** The client's name, or `undefined` for code that calls the hub object directly. */
  client: string | undefined;
  /** The env's `owner` option, or else the client's. If it is set, the hub has checked that it owns the device. */
  owner: string | undefined;
  rootSessionId: string | undefined;
  sessionId: string | undefined;
}

/** The kinds of record. A later release may add one. */
export type RecordKind = "devices" | "invites" | "sessions" | (string & {});

/** Stores one hub's records. Keys match `[a-z0-9-]{1,64}`. A method reports failure by throwing. */
export interface HubStore {
  /** Returns `undefined` only if the store is readable and has no such record. */
  get(kind: RecordKind, key: string): Promise<string | undefined>;
  /** Writes the record atomically and durably. */
  put(kind: RecordKind, key: string, record: string): Promise<void>;
  /** Returns true if this call removed the record, and false if there was none. */
  remove(kind: RecordKind, key: string): Promise<boolean>;
  keys(kind: RecordKind): Promise<string[]>;
}
