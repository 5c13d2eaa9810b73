import type { Backend, PinnedFileBackend, Variables } from "@execenv/core";
import type { IncomingCall } from "../protocol/call.ts";
import type { Method, Requests } from "../protocol/methods.ts";
import type { Access, CommandNotice } from "./notices.ts";
import type { ServedEnv } from "./served-env.ts";

/** What a method's handler gets in addition to its request. */
export interface HandlerContext {
  call: IncomingCall;
  abortSignal: AbortSignal;
  servedEnv: ServedEnv;
  backend: Backend;
  /** The backend's file operations: the ones that follow no symbolic link if the request has `pinned`. */
  files: PinnedFileBackend;
  /** The home folder that the device's owner gave at enrolment. */
  homeDir: string | undefined;
  /** Passes a command to `onCommand`, and returns its environment variables. Call it before starting any command. */
  notifyCommand: (request: Requests["command.run" | "job.start"], kind: CommandNotice["kind"]) => Promise<Variables>;
  /** Passes an access that the request does not name, such as a tar entry, to `onAccess`. Throws if it is refused. */
  notifyAccess: (access: Access) => Promise<void>;
}

/** The handlers of all methods named `<Group>.*`. A handler's result is sent as the call's last value. */
export type Handlers<Group extends string> = {
  [Name in Method & `${Group}.${string}`]: (request: Requests[Name], context: HandlerContext) => Promise<unknown>;
};
