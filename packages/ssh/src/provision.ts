import type { ProvisionContext, Provisioned } from "@execenv/posix";
import { resolveEndpoint } from "./config/endpoint.ts";
import { describeLocalUser } from "./config/local-user.ts";
import { createConnector } from "./connection/connector.ts";
import type { SshOptions } from "./options.ts";
import { SshTransport } from "./transport.ts";

/** Resolves the SSH configuration and logs in. Nothing is created on the server, so `release` only disconnects. */
export async function provisionSsh(
  options: SshOptions,
  { abortSignal, logger }: ProvisionContext,
): Promise<Provisioned> {
  const endpoint = await resolveEndpoint(options, describeLocalUser(), abortSignal);
  const connect = createConnector(endpoint, logger);
  const first = await connect(abortSignal);
  const transport = new SshTransport(first, connect);
  const { alias: host, hostname, port, username } = endpoint;
  const { hostKeyFingerprint } = first.server;
  return {
    transport,
    handle: { version: 1, kind: "ssh", host, hostname, port, username, hostKeyFingerprint },
    release: () => transport.close(),
  };
}
