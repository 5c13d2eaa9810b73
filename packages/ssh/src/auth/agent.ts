import { addAbortSignal, type Duplex } from "node:stream";
import ssh2, { type OpenSSHAgent, type ParsedKey, type SigningRequestOptions } from "ssh2";
import { type Identity, type Obstacles, unsupportedKind } from "./identity.ts";

/** The keys of the agent at `socket`. An agent that cannot be reached has none. */
export async function agentIdentities(
  socket: string,
  obstacles: Obstacles,
  abortSignal: AbortSignal,
): Promise<Identity[]> {
  const agent = new ssh2.OpenSSHAgent(socket);
  let replies = "";
  onEachStream(agent, (stream) => {
    // An agent that never answers must not outlive the login.
    addAbortSignal(abortSignal, stream);
    stream.on("data", (data: Buffer) => (replies += data.toString("latin1")));
  });
  const keys = await new Promise<ParsedKey[] | undefined>((resolve) => {
    agent.getIdentities((_error, found) => resolve(found as ParsedKey[] | undefined));
  });
  if (!keys) obstacles.notes.add(`The agent at ${socket} does not answer.`);
  // ssh2 leaves out the keys that it cannot use, and only the raw reply tells that there were some.
  const kind = unsupportedKind(replies);
  if (kind) obstacles.unsupported.add(`the ${kind} in the agent`);
  return (keys ?? []).map((publicKey) => ({
    label: `agent key ${publicKey.comment || publicKey.type}`,
    publicKey,
    sign: (data, hash) =>
      new Promise((resolve, reject) => {
        agent.sign(publicKey, data, { hash } as SigningRequestOptions, (_error, signature) =>
          signature ? resolve(signature) : reject(new Error("could not be used: the agent refused to sign")),
        );
      }),
  }));
}

function onEachStream(agent: OpenSSHAgent, listener: (stream: Duplex) => void): void {
  const getStream = agent.getStream.bind(agent);
  agent.getStream = (callback) =>
    getStream((error, stream) => {
      if (stream) listener(stream);
      callback(error, stream);
    });
}
