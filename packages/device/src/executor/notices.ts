import type { Command } from "@execenv/core";
import { printable } from "@execenv/core/adapter";
import type { Method, Requests } from "../protocol/methods.ts";

/** Who has asked. */
export interface NoticeSender {
  sessionId: string | undefined;
  /** The name of the hub's client. The hub's own process has none. */
  client: string | undefined;
}

/** A command that is about to run. All of it comes from the hub, so escape it before you show it. */
export interface CommandNotice extends NoticeSender {
  command: Command;
  cwd: string;
  /** The program that runs shell text, if the env has chosen one. */
  shell: string | undefined;
  /** An open set. */
  kind: "foreground" | "terminal" | "background" | (string & {});
  /** The names of the variables that the client sets or unsets. Their values may be secrets. */
  variables: string[];
  /** Whether the client can send it input, which may hold secrets too. */
  hasInput: boolean;
}

/** Something that a client is about to do to a file or a port. Escape it before you show it. It has no content. */
export interface AccessNotice extends NoticeSender {
  /** An open set. `tar-entry` is an entry of a tar archive on a command's stdin, which is how folders are copied in. */
  kind:
    | "read"
    | "list"
    | "write"
    | "append"
    | "rename"
    | "chmod"
    | "symlink"
    | "mkdir"
    | "remove"
    | "temporary"
    | "tar-entry"
    | "connect"
    | (string & {});
  /** Absolute. For `temporary`, a name in the env's temporary folder, and for `tar-entry`, the name in the archive. */
  path?: string | undefined;
  /** The new path of a `rename`, or the target of a `symlink`. */
  to?: string | undefined;
  /** Of `chmod`, or of a `write` that sets one, in octal. */
  mode?: string | undefined;
  /** Whether a `list` or `remove` takes in all that is below the path. */
  recursive?: boolean | undefined;
  /** The working folder of the command that gets a `tar-entry`. */
  cwd?: string | undefined;
  /** The loopback port of a `connect`. */
  port?: number | undefined;
}

export type Access = Omit<AccessNotice, keyof NoticeSender>;

/** Every method has an entry, so that a new one cannot be left unshown by accident. */
const ACCESS_OF: { readonly [Name in Method]: ((request: Requests[Name]) => Access) | undefined } = {
  "file.read": ({ path }) => ({ kind: "read", path }),
  "file.stream": ({ path }) => ({ kind: "read", path }),
  "bound.open": ({ path }) => ({ kind: "read", path }),
  "file.list": ({ path }) => ({ kind: "list", path }),
  "file.walk": ({ path }) => ({ kind: "list", path, recursive: true }),
  "file.write": ({ path, append, mode }) => ({ kind: append ? "append" : "write", path, mode: mode?.toString(8) }),
  "file.rename": ({ path, to }) => ({ kind: "rename", path, to }),
  "file.setMode": ({ path, mode }) => ({ kind: "chmod", path, mode: mode.toString(8) }),
  "file.symlink": ({ path, target }) => ({ kind: "symlink", path, to: target }),
  "file.createDir": ({ path }) => ({ kind: "mkdir", path }),
  "file.remove": ({ path, recursive }) => ({ kind: "remove", path, recursive: recursive || undefined }),
  "file.createTemp": ({ name }) => ({ kind: "temporary", path: name }),
  "port.dial": ({ port }) => ({ kind: "connect", port }),

  // These are shown as commands.
  "command.run": undefined,
  "job.start": undefined,
  // These change nothing, and give no more than one path's type, size, time or target.
  "file.info": undefined,
  "file.readLink": undefined,
  "file.resolve": undefined,
  "file.chain": undefined,
  // These concern only the env itself, or a file or command that has been shown.
  "env.describe": undefined,
  "env.renew": undefined,
  "env.signal": undefined,
  "env.close": undefined,
  "bound.read": undefined,
  "bound.close": undefined,
  "command.signal": undefined,
  "command.resize": undefined,
  "command.detach": undefined,
  "job.state": undefined,
  "job.read": undefined,
  "job.signal": undefined,
  "job.discard": undefined,
};

/** What the owner is to be shown of a request, if anything. */
export function accessOf<Name extends Method>(method: Name, request: Requests[Name]): Access | undefined {
  return ACCESS_OF[method]?.(request);
}

/** One line. Each value is in quotes and whole, so that no part can pass for something else, or hide behind a cut. */
export function describeNotice(notice: CommandNotice | AccessNotice): string {
  const { kind, client, sessionId, ...details } = notice;
  const isWorthShowing = (value: unknown): boolean =>
    Array.isArray(value) ? value.length > 0 : value !== undefined && value !== false;
  const fields = Object.entries({ client, session: sessionId, ...details }).filter(([, value]) =>
    isWorthShowing(value),
  );
  return printable([kind, ...fields.map(([name, value]) => `${name}=${JSON.stringify(value)}`)].join(" "));
}
