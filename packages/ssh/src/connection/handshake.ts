import type { Duplex } from "node:stream";
import { EnvError, type Logger, type RemoteExecutionError } from "@execenv/core";
import { abortedError, failure, onAbort, printable, show } from "@execenv/core/adapter";
import ssh2, { type Algorithms, type AnyAuthMethod } from "ssh2";
import type { Keyring } from "../auth/keyring.ts";
import { Login } from "../auth/login.ts";
import type { Endpoint } from "../config/endpoint.ts";
import { describeServer, sshProgramAdvice, unreachable } from "../errors.ts";
import type { HostKeyVerifier } from "../host-keys/verifier.ts";
import { fingerprintOf } from "../key-blob.ts";
import type { AlgorithmLists } from "./algorithms.ts";
import { Connection } from "./connection.ts";

interface HandshakeRequest {
  endpoint: Endpoint;
  socket: Duplex;
  /** The connection to the jump host that `socket` is tunnelled through, if any. */
  jump: Connection | undefined;
  algorithms: AlgorithmLists;
  verifier: HostKeyVerifier;
  keyring: Keyring;
  logger: Required<Logger>;
  abortSignal: AbortSignal;
  onHostKey(key: Buffer): void;
}

type Ssh2Error = Error & { level?: string; code?: string | number };

/** Verifies the server's host key and logs in over `socket`. On failure the socket is destroyed. */
export function handshake(request: HandshakeRequest): Promise<Connection> {
  const { endpoint, socket, verifier, abortSignal } = request;
  const client = new ssh2.Client();
  const finished = new AbortController();
  const login = new Login(endpoint, request.keyring, finished.signal);
  let greeting = "";
  let hostKey: Buffer | undefined;
  let keyRecorded: Promise<void> | undefined;

  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => {
      if (finished.signal.aborted) return;
      finished.abort();
      socket.destroy();
      reject(error instanceof EnvError ? error : handshakeError(error as Ssh2Error, endpoint, keyRecorded && login));
    };

    const verifyHostKey = (key: Buffer): boolean => {
      // A long connection repeats the key exchange. The server must then present the same host key.
      if (hostKey) return hostKey.equals(key);
      hostKey = Buffer.from(key);
      request.onHostKey(hostKey);
      const rejection = verifier.errorIfUntrusted(hostKey);
      if (rejection) fail(rejection);
      return !rejection;
    };

    const authenticate = async (methods: string[] | null, send: (method: AnyAuthMethod) => void): Promise<void> => {
      await (keyRecorded ??= verifier.remember(hostKey as Buffer));
      const method = await login.next(methods);
      if (!method) fail(login.failure());
      else if (!finished.signal.aborted) send(method);
    };

    client.on("error", (error: Ssh2Error) => {
      // ssh2 reports a key that failed to sign with the level "agent". The login then continues with the next attempt.
      if (error.level !== "agent") fail(error);
    });
    client.on("end", () => fail(new Error("it closed the connection")));
    client.on("close", () => fail(new Error("it closed the connection")));
    client.on("change password", () => fail(login.failure("The password has expired: change it with ssh.")));
    client.on("banner", (text) => request.logger.debug(printable(`${endpoint.alias} says: ${text}`)));
    client.on("ready", () => {
      if (finished.signal.aborted) return;
      finished.abort();
      const server = { greeting, hostKeyFingerprint: fingerprintOf(hostKey as Buffer) };
      resolve(new Connection(endpoint, client, socket, server, request.jump));
    });
    const stopListening = onAbort(abortSignal, () => fail(abortedError(abortSignal)));
    onAbort(finished.signal, stopListening);
    if (finished.signal.aborted) return;

    try {
      client.connect({
        sock: socket,
        username: endpoint.username,
        algorithms: request.algorithms as Algorithms,
        hostVerifier: verifyHostKey,
        authHandler: (methods, _partial, send) => void authenticate(methods, send).catch(fail),
        readyTimeout: 0,
        keepaliveInterval: endpoint.keepAliveMs,
        keepaliveCountMax: Number.POSITIVE_INFINITY,
      });
      socket.once("data", (data: Buffer) => (greeting = data.toString("latin1").split(/\r?\n/)[0] ?? ""));
    } catch (error) {
      fail(error);
    }
  });
}

/** Converts an error of ssh2 to ours. `login` is given only if the failure came after the key exchange. */
function handshakeError(error: Ssh2Error, endpoint: Endpoint, login: Login | undefined): RemoteExecutionError {
  // A numeric code means that the server sent a disconnect message with a reason.
  if (login && typeof error.code === "number") {
    const advice = /too many auth/i.test(error.message) ? " Name the right key, and set IdentitiesOnly yes." : "";
    return login.failure(`It hung up with ${show(error.message)}.${advice}`);
  }
  if (/no matching/i.test(error.message)) {
    const message = `${describeServer(endpoint)} and ssh2 share no algorithm (${error.message}). ${sshProgramAdvice(endpoint)}`;
    return failure("not_supported", message, { cause: error });
  }
  const hungUpEarly =
    !login && (/before handshake/.test(error.message) || ["ECONNRESET", "EPIPE"].includes(String(error.code)));
  if (!hungUpEarly) return unreachable(endpoint, error);
  const why = "it hung up without a greeting. It may be busy (MaxStartups), or no SSH server";
  return unreachable(endpoint, new Error(why, { cause: error }), "turned_away");
}
