/** Where a daemon listens. `url` never contains a password, so it is safe to show. */
export type Address = { url: string } & (
  | { protocol: "socket"; path: string }
  | { protocol: "tcp"; host: string; port: number; basePath: string }
  | { protocol: "ssh"; host: string; port: string; user: string; socketPath: string }
);

export const ADDRESS_FORMS: string =
  'an address such as "unix:///run/docker.sock", "tcp://host:2376" or "ssh://user@host", without a password';

export const DEFAULT_PIPE: string = "//./pipe/docker_engine";
const DEFAULT_SOCKET = "/var/run/docker.sock";
const DEFAULT_PORT = 2375;

/** Parses an address in the syntax of `docker --host`. */
export function parseAddress(text: string): Address | undefined {
  const [, scheme = "tcp", rest = ""] = /^(?:(\w+):\/\/)?(.*)$/s.exec(text.trim()) ?? [];
  if (rest.includes("://") || /\p{Cc}/u.test(rest)) return undefined;
  if (scheme === "unix" || scheme === "npipe") {
    const path = rest || (scheme === "unix" ? DEFAULT_SOCKET : DEFAULT_PIPE);
    return { url: `${scheme}://${path}`, protocol: "socket", path };
  }
  try {
    if (scheme === "ssh") return sshAddress(new URL(`ssh://${rest}`));
    if (scheme !== "tcp" || rest.startsWith("/")) return undefined;
    return tcpAddress(new URL(`tcp://${rest.replace(/^(?=:|$)/, "localhost")}`));
  } catch {
    return undefined;
  }
}

function tcpAddress(url: URL): Address | undefined {
  if (url.username || url.password || url.search || url.hash) return undefined;
  const port = url.port ? Number(url.port) : DEFAULT_PORT;
  const basePath = url.pathname.replace(/\/+$/, "");
  return { url: `tcp://${url.hostname}:${port}${basePath}`, protocol: "tcp", host: bareHost(url), port, basePath };
}

function sshAddress(url: URL): Address | undefined {
  const [host, user] = [bareHost(url), decodeURIComponent(url.username)];
  const socketPath = decodeURIComponent(url.pathname).replace(/^\/+$/, "");
  if (url.password || url.search || url.hash) return undefined;
  // Reject shell metacharacters: ssh may put the host and user in a ProxyCommand, and a remote shell parses the path.
  const isShellSafe = /^\w[\w.:-]*$/.test(host) && /^(\w[\w.@+-]*)?$/.test(user) && /^[\w./@+-]*$/.test(socketPath);
  return isShellSafe ? { url: url.href, protocol: "ssh", host, port: url.port, user, socketPath } : undefined;
}

function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}
