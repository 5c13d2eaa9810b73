import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { EnvError } from "@execenv/core";
import { temporaryFailure } from "@execenv/core/internal";
import { authorization, readJson, refusalOf, unreachable } from "./http.ts";

const LIMIT_MS = 30_000;
const MAX_ANSWER_BYTES = 64 * 1024 * 1024;

/** One request to a hub, and its answer. */
export async function post(url: URL, token: string | undefined, body: unknown): Promise<unknown> {
  const signal = AbortSignal.timeout(LIMIT_MS);
  const headers = { "content-type": "application/json", ...authorization(token) };
  const text = JSON.stringify(body ?? {});
  const send = url.protocol === "https:" ? httpsRequest : httpRequest;
  const request = send(url, { method: "POST", headers, signal, agent: false, rejectUnauthorized: true });
  try {
    const [response] = (await once(request.on("error", () => {}).end(text), "response")) as [IncomingMessage];
    if (response.statusCode !== 200) throw await refusalOf(response, url);
    return await readJson(response, MAX_ANSWER_BYTES);
  } catch (thrown) {
    if (thrown instanceof EnvError) throw thrown;
    if (signal.aborted)
      throw temporaryFailure("timeout", `The hub at ${url.origin} did not answer within ${LIMIT_MS} ms.`);
    throw unreachable(thrown, url);
  } finally {
    request.destroy();
  }
}
