import { show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";

const DEFAULT_HOST = "127.0.0.1";
const DEFAULT_PORT = "5037";

export const ADDRESS_FORMS = '"tcp:HOST:PORT", "tcp:PORT", "localfilesystem:PATH" or "localabstract:NAME"';

type Endpoint = { host: string; port: number } | { path: string };

export interface ServerAddress {
  /** The address in the syntax of `adb -L`. */
  text: string;
  endpoint: Endpoint;
  /** The option or variable that the address came from, for error messages. */
  source: string;
}

export function parseAddress(text: string): Endpoint | undefined {
  const [, kind, rest = ""] = /^(tcp|local|localfilesystem|localabstract):(.+)$/.exec(text) ?? [];
  if (kind === undefined) return undefined;
  if (kind === "localabstract") return { path: `\0${rest}` };
  // Prefix a relative path with "./", or Node would read a path of only digits as a port.
  if (kind !== "tcp") return { path: rest.startsWith("/") ? rest : `./${rest}` };
  const [, bracketed, name, port] = /^(?:(?:\[([\w:.%-]+)\]|([\w.-]+)):)?(\d{1,5})$/.exec(rest) ?? [];
  if (!(Number(port) >= 1 && Number(port) <= 65_535)) return undefined;
  return { host: bracketed ?? name ?? DEFAULT_HOST, port: Number(port) };
}

/** Finds the server that the `adb` command would use. The `server` option plays the role of `adb -L`. */
export function findServer(option: string | undefined, variables: NodeJS.ProcessEnv): ServerAddress {
  const { text, source } = choose(option, variables);
  const endpoint = parseAddress(text);
  if (endpoint) return { text, endpoint, source };
  const message = `The adb server's address ${show(text)}, from ${source}, must be ${ADDRESS_FORMS}.`;
  throw permanentFailure("bad_address", message);
}

function choose(option: string | undefined, variables: NodeJS.ProcessEnv): Omit<ServerAddress, "endpoint"> {
  const { ADB_SERVER_SOCKET: socket, ANDROID_ADB_SERVER_ADDRESS: host, ANDROID_ADB_SERVER_PORT: port } = variables;
  if (option) return { text: option, source: "the server option" };
  if (socket) return { text: socket, source: "ADB_SERVER_SOCKET" };
  const given = [host && "ANDROID_ADB_SERVER_ADDRESS", port && "ANDROID_ADB_SERVER_PORT"].filter(Boolean);
  return { text: `tcp:${host || DEFAULT_HOST}:${port || DEFAULT_PORT}`, source: given.join(" and ") || "the default" };
}
