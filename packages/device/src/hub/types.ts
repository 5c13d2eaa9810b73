import type { Server as HttpServer } from "node:http";
import type { Server as HttpsServer } from "node:https";
import type { EnvError, Logger, Result } from "@execenv/core";

/** What a call to a hub answers. */
export type HubResult<T> = Promise<Result<T, EnvError>>;

/** An enrolled machine. */
export interface Device {
  id: string;
  /** What the machine calls itself. It need not be unique, and holds no control character. */
  name: string;
  owner: string;
  workspaceRoot: string;
  /** In ISO 8601. */
  enrolledAt: string;
  status: "online" | "offline" | "revoked";
}

/** What `listDevices` gives. */
export interface DeviceList {
  devices: Device[];
  /** The ids of records that cannot be read. `revoke` removes one. */
  damaged: string[];
}

/** A code that enrols one device. The hub keeps only its hash. */
export interface Invite {
  code: string;
  /** In ISO 8601. */
  expiresAt: string;
}

/** What can be asked of a hub, in this process or another. No method throws or rejects. */
export interface HubApi {
  /** A one-time code for a device of this owner. It lasts 15 minutes by default, and 7 days at most. */
  invite(request: { owner: string; expiresInMs?: number | undefined }): HubResult<Invite>;
  /** The devices that the caller may use. */
  listDevices(): HubResult<DeviceList>;
  /** Shuts a device out for good, and cuts its connection. Its executor ends every command, and stops. */
  revoke(deviceId: string): HubResult<void>;
  /** Sends a root session and its children to a device from now on. Envs that are connected stay where they are. */
  bind(rootSessionId: string, deviceId: string): HubResult<void>;
  /** Forgets where a root session goes. It is idempotent. */
  unbind(rootSessionId: string): HubResult<void>;
}

/** Where executors dial in, and envs find them. */
export interface Hub extends HubApi, AsyncDisposable {
  /** Serves the routes below `path`, `/execenv` by default. The server's own listeners get every other request. */
  attach(server: HttpServer | HttpsServer, options?: { path?: string | undefined }): void;
  /** Ends every connection, and leaves the servers running. It is idempotent, and never throws. */
  close(): Promise<void>;
}

/** A program that may reach the hub by its URL. */
export interface HubClient {
  /** For `authorize`, the log and the device's owner. Two tokens may share one, as during a rotation. */
  name: string;
  /** At least 16 characters. */
  token: string;
  /** Confines it to this owner's devices. */
  owner?: string | undefined;
  /** Lets it invite and revoke. */
  admin?: boolean | undefined;
}

/** What `authorize` decides. */
export interface AccessRequest {
  /** An open set. `bind` is asked for the device that a session goes to, and for one that it leaves. */
  action: "connect" | "list" | "bind" | "revoke" | (string & {});
  device: Device;
  /** The client's name. A caller that has the hub object has none. */
  client: string | undefined;
  /** The env's `owner` option, or else the client's. If there is one, the device is theirs. */
  owner: string | undefined;
  rootSessionId: string | undefined;
  sessionId: string | undefined;
}

/** The kinds of record. A later release may add one. */
export type RecordKind = "devices" | "invites" | "sessions" | (string & {});

/** Where one hub keeps its records. Keys match `[a-z0-9-]{1,64}`. A method fails by throwing. */
export interface HubStore {
  /** `undefined` only if the store can be read and has no such record. */
  get(kind: RecordKind, key: string): Promise<string | undefined>;
  /** Stores all of it or nothing, for good. */
  put(kind: RecordKind, key: string, record: string): Promise<void>;
  /** True if this call has removed it. */
  remove(kind: RecordKind, key: string): Promise<boolean>;
  keys(kind: RecordKind): Promise<string[]>;
}

/** Options of {@link createHub}. */
export interface HubOptions {
  /** A folder, which is created if it is missing and locked until `close`, or a store of your own. */
  store: string | HubStore;
  /** Without any, only this process can use the hub. */
  clients?: readonly HubClient[] | undefined;
  /** Asked after the hub's own checks have passed. Anything but `true` refuses, and so does an error. */
  authorize?: ((request: AccessRequest) => boolean | Promise<boolean>) | undefined;
  /** Takes plain connections from other machines, since a proxy in front of the hub ends TLS. */
  behindTlsProxy?: boolean | undefined;
  /** How often a device is pinged: every 10 s by default. After three silent intervals it is offline. */
  keepAliveMs?: number | undefined;
  /** Of devices and envs together. 10,000 by default. */
  maxConnections?: number | undefined;
  /** Without one, nothing is logged. */
  logger?: Logger | undefined;
}
