import type { Duplex } from "node:stream";
import { EnvError, type Logger, type RemoteExecutionError } from "@execenv/core";
import { abortedError, failure, onAbort, printable, show } from "@execenv/core/adapter";
import ssh2, { type Algorithms, type AnyAuthMethod } from "ssh2";
import type { Keyring } from "../auth/keyring.ts";
import { Login } from "../auth/login.ts";
import type { Endpoint } from "../config/endpoint.ts";
import { nameOf, programRoute, unreachable } from "../errors.ts";
import type { HostTrust } from "../host-keys/trust.ts";
import { fingerprintOf } from "../key-blob.ts";
import type { AlgorithmLists } from "./algorithms.ts";
import { Connection } from "./connection.ts";

interface HandshakeRequest {
  endpoint: Endpoint;
  link: Duplex;
  /** The connection that carries `link`, if one does. */
  jump: Connection | undefined;
  algorithms: AlgorithmLists;
  trust: HostTrust;
  keyring: Keyring;
  logger: Required<Logger>;
  abortSignal: AbortSignal;
  onHostKey(key: Buffer): void;
}

type Ssh2Error = Error & { level?: string; code?: string | number };

/** Verifies the server at the end of `link` and logs in. On failure the link is destroyed. */
export function handshake(request: HandshakeRequest): Promise<Connection> {
  const { endpoint, link, trust, abortSignal } = request;
  const client = new ssh2.Client();
  const finished = new AbortController();
  const login = new Login(endpoint, request.keyring, finished.signal);
  let greeting = "";
  let hostKey: Buffer | undefined;
  let remembered: Promise<void> | undefined;

  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => {
      if (finished.signal.aborted) return;
      finished.abort();
      link.destroy();
      reject(error instanceof EnvError ? error : explain(error as Ssh2Error, endpoint, remembered && login));
    };

    const verifyHostKey = (key: Buffer): boolean => {
      // The keys of a long connection are renewed, and the server shows its own again.
      if (hostKey) return hostKey.equals(key);
      hostKey = Buffer.from(key);
      request.onHostKey(hostKey);
      const objection = trust.objection(hostKey);
      if (objection) fail(objection);
      return !objection;
    };

    const authenticate = async (methods: string[] | null, send: (method: AnyAuthMethod) => void): Promise<void> => {
      await (remembered ??= trust.remember(hostKey as Buffer));
      const method = await login.next(methods);
      if (!method) fail(login.failure());
      else if (!finished.signal.aborted) send(method);
    };

    client.on("error", (error: Ssh2Error) => {
      // A key that cannot sign is reported like this, and the login goes on.
      if (error.level !== "agent") fail(error);
    });
    client.on("end", () => fail(new Error("it closed the connection")));
    client.on("close", () => fail(new Error("it closed the connection")));
    client.on("change password", () => fail(login.failure("The password has expired: change it with ssh.")));
    client.on("banner", (text) => request.logger.debug(printable(`${endpoint.alias} says: ${text}`)));
    client.on("ready", () => {
      if (finished.signal.aborted) return;
      finished.abort();
      resolve(
        new Connection(
          endpoint,
          client,
          link,
          { greeting, hostKeyFingerprint: fingerprintOf(hostKey as Buffer) },
          request.jump,
        ),
      );
    });
    onAbort(
      finished.signal,
      onAbort(abortSignal, () => fail(abortedError(abortSignal))),
    );
    if (finished.signal.aborted) return;

    try {
      client.connect({
        sock: link,
        username: endpoint.username,
        algorithms: request.algorithms as Algorithms,
        hostVerifier: verifyHostKey,
        authHandler: (methods, _partial, send) => void authenticate(methods, send).catch(fail),
        readyTimeout: 0,
        keepaliveInterval: endpoint.keepAliveMs,
        keepaliveCountMax: Number.POSITIVE_INFINITY,
      });
      link.once("data", (data: Buffer) => (greeting = data.toString("latin1").split(/\r?\n/)[0] ?? ""));
    } catch (error) {
      fail(error);
    }
  });
}

/** `login` is given if the failure came after the key exchange. */
function explain(error: Ssh2Error, endpoint: Endpoint, login: Login | undefined): RemoteExecutionError {
  // The code is a number when the server has said why it hangs up.
  if (login && typeof error.code === "number") {
    const advice = /too many auth/i.test(error.message) ? " Name the right key, and set IdentitiesOnly yes." : "";
    return login.failure(`It hung up with ${show(error.message)}.${advice}`);
  }
  if (/no matching/i.test(error.message)) {
    const message = `${nameOf(endpoint)} and ssh2 share no algorithm (${error.message}). ${programRoute(endpoint)}`;
    return failure("not_supported", message, { cause: error });
  }
  const turnedAway =
    !login && (/before handshake/.test(error.message) || ["ECONNRESET", "EPIPE"].includes(String(error.code)));
  if (!turnedAway) return unreachable(endpoint, error);
  const cause = new Error("it hung up without a greeting. It may be busy (MaxStartups), or no SSH server", {
    cause: error,
  });
  return unreachable(endpoint, cause, "turned_away");
}
