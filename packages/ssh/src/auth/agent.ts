import { addAbortSignal, type Duplex } from "node:stream";
import ssh2, { type OpenSSHAgent, type ParsedKey, type SigningRequestOptions } from "ssh2";
import { type Identity, type LoginProblems, unsupportedKeyKind } from "./identity.ts";

/** Lists the keys of the SSH agent at `socket`. Returns none if the agent cannot be reached. */
export async function agentIdentities(
  socket: string,
  problems: LoginProblems,
  abortSignal: AbortSignal,
): Promise<Identity[]> {
  const agent = new ssh2.OpenSSHAgent(socket);
  let replies = "";
  onEachStream(agent, (stream) => {
    // Close the connection to the agent when the login ends, in case the agent never answers.
    addAbortSignal(abortSignal, stream);
    stream.on("data", (data: Buffer) => (replies += data.toString("latin1")));
  });
  const keys = await new Promise<ParsedKey[] | undefined>((resolve) => {
    agent.getIdentities((_error, found) => resolve(found as ParsedKey[] | undefined));
  });
  if (!keys) problems.notes.add(`The agent at ${socket} does not answer.`);
  // ssh2 silently drops the keys that it cannot use, so look for them in the agent's raw reply.
  const kind = unsupportedKeyKind(replies);
  if (kind) problems.unsupported.add(`the ${kind} in the agent`);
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
