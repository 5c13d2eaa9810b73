import type { IncomingMessage, ServerResponse } from "node:http";
import { unwrap } from "@execenv/core";
import { failure, settledWithin } from "@execenv/core/adapter";
import { forNow } from "../errors.ts";
import { readJson } from "../protocol/http.ts";
import { parse, shape } from "../rules.ts";
import { answer, refuse } from "./answers.ts";
import { type Enrolment, enrol, enrolmentRules } from "./enrolment.ts";
import type { Gate } from "./gate.ts";
import { operationsFor } from "./operations.ts";
import type { HubState } from "./state.ts";
import type { HubApi, HubResult } from "./types.ts";

const MAX_BODY_BYTES = 64 * 1024;
const BODY_LIMIT_MS = 10_000;
const READINESS_LIMIT_MS = 2000;

/** A body is the operation's to check. */
type Body = Parameters<HubApi["invite"]>[0] & { deviceId: string; rootSessionId: string };

const OPERATIONS: ReadonlyMap<string, (api: HubApi, body: Body) => HubResult<unknown>> = new Map(
  Object.entries<(api: HubApi, body: Body) => HubResult<unknown>>({
    "POST v1/invite": (api, { owner, expiresInMs }) => api.invite({ owner, expiresInMs }),
    "POST v1/list": (api) => api.listDevices(),
    "POST v1/revoke": (api, { deviceId }) => api.revoke(deviceId),
    "POST v1/bind": (api, { rootSessionId, deviceId }) => api.bind(rootSessionId, deviceId),
    "POST v1/unbind": (api, { rootSessionId }) => api.unbind(rootSessionId),
  }),
);

/** Answers a plain HTTP request. `route` is its path below the hub's. */
export function answerRequest(
  state: HubState,
  gate: Gate,
  route: string,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const name = `${request.method === "HEAD" ? "GET" : request.method} ${route}`;
  perform(state, gate, name, request).then(
    (result) => answer(response, 200, result ?? {}),
    (thrown: unknown) => refuse(response, thrown),
  );
}

async function perform(state: HubState, gate: Gate, name: string, request: IncomingMessage): Promise<unknown> {
  if (name === "GET healthz") return { status: "ok" };
  if (name === "GET readyz") return checkReadiness(state);
  gate.requireTls(request);
  if (name === "POST v1/enroll") {
    return gate.limitEnrolment(request, async () =>
      enrol(state, parse<Enrolment>(await readBody(request), shape(enrolmentRules))),
    );
  }
  const operation = OPERATIONS.get(name);
  if (!operation) throw noSuchRoute();
  const api = operationsFor(state, gate.authenticate(request));
  return unwrap(await operation(api, parse(await readBody(request), shape({}))));
}

export function noSuchRoute(): Error {
  const message = "The hub has no such route. Check the URL's path, and that any proxy passes WebSockets.";
  return failure("not_supported", message);
}

async function checkReadiness({ records }: HubState): Promise<object> {
  const probe = records.probe();
  if (!(await settledWithin(probe, READINESS_LIMIT_MS))) {
    throw forNow("device.store_failed", `The hub's store did not answer within ${READINESS_LIMIT_MS} ms.`);
  }
  await probe;
  return { status: "ok" };
}

async function readBody(request: IncomingMessage): Promise<unknown> {
  const body = readJson(request, MAX_BODY_BYTES);
  if (await settledWithin(body, BODY_LIMIT_MS)) return body;
  throw failure("invalid", `The request's body did not arrive within ${BODY_LIMIT_MS} ms.`);
}
