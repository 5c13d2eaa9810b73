import type { IncomingMessage, ServerResponse } from "node:http";
import { unwrap } from "@execenv/core";
import { failure, settledWithin } from "@execenv/core/adapter";
import { structOf } from "@execenv/core/internal";
import { retryableFailure } from "../errors.ts";
import { readJson } from "../protocol/http.ts";
import { enrolmentRule, type InviteRequest } from "../protocol/hub-api.ts";
import { parse } from "../rules.ts";
import { enrol } from "./enrolment.ts";
import { operationsFor } from "./operations.ts";
import { sendError, sendJson } from "./responses.ts";
import type { HubState } from "./state.ts";
import type { HubApi, HubResult } from "./types.ts";

const MAX_BODY_BYTES = 64 * 1024;
const BODY_TIMEOUT_MS = 10_000;
const READINESS_TIMEOUT_MS = 2000;

/** A request body that is not yet validated. Each operation validates the fields that it uses. */
type Body = InviteRequest & { deviceId: string; rootSessionId: string };

const OPERATIONS: Readonly<Record<string, (api: HubApi, body: Body) => HubResult<unknown>>> = {
  "POST v1/invite": (api, { owner, expiresInMs }) => api.invite({ owner, expiresInMs }),
  "POST v1/list": (api) => api.listDevices(),
  "POST v1/revoke": (api, { deviceId }) => api.revoke(deviceId),
  "POST v1/bind": (api, { rootSessionId, deviceId }) => api.bind(rootSessionId, deviceId),
  "POST v1/unbind": (api, { rootSessionId }) => api.unbind(rootSessionId),
};

/** Handles an HTTP request that is not a WebSocket upgrade. `route` is its path relative to the hub's mount point. */
export function handleRequest(
  state: HubState,
  route: string,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const name = `${request.method === "HEAD" ? "GET" : request.method} ${route}`;
  dispatch(state, name, request).then(
    (result) => sendJson(response, 200, result ?? {}),
    (thrown: unknown) => sendError(response, thrown),
  );
}

async function dispatch(state: HubState, name: string, request: IncomingMessage): Promise<unknown> {
  const { checks } = state;
  if (name === "GET healthz") return { status: "ok" };
  if (name === "GET readyz") return checkReadiness(state);
  checks.requireTls(request);
  if (name === "POST v1/enroll") {
    return checks.limitEnrolment(request, async () => enrol(state, parse(await readBody(request), enrolmentRule)));
  }
  const operation = Object.hasOwn(OPERATIONS, name) ? OPERATIONS[name] : undefined;
  if (!operation) throw noSuchRoute();
  const api = operationsFor(state, checks.authenticate(request));
  return unwrap(await operation(api, parse(await readBody(request), structOf({})) as Body));
}

export function noSuchRoute(): Error {
  const message = "The hub has no such route. Check the URL's path, and that any proxy passes WebSockets.";
  return failure("not_supported", message);
}

async function checkReadiness({ records }: HubState): Promise<object> {
  const probe = records.probe();
  if (!(await settledWithin(probe, READINESS_TIMEOUT_MS))) {
    throw retryableFailure("device.store_failed", `The hub's store did not answer within ${READINESS_TIMEOUT_MS} ms.`);
  }
  await probe;
  return { status: "ok" };
}

async function readBody(request: IncomingMessage): Promise<unknown> {
  const body = readJson(request, MAX_BODY_BYTES);
  if (await settledWithin(body, BODY_TIMEOUT_MS)) return body;
  throw failure("invalid", `The request's body did not arrive within ${BODY_TIMEOUT_MS} ms.`);
}
