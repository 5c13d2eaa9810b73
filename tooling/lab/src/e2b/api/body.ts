import { isRecord } from "@execenv/core/adapter";
import { parseJsonObject } from "@execenv/core/internal";
import { type Exchange, HttpError } from "../http.ts";
import type { CreateRequest } from "./sandbox.ts";

/** Every field that the stand-in reads from a body. */
interface Body extends CreateRequest {
  templateID?: string;
  timeout?: number;
  duration?: number;
}

const isSeconds = (value: unknown) => Number.isInteger(value) && Number(value) >= 0 && Number(value) < 2 ** 31;
const isBoolean = (value: unknown) => typeof value === "boolean";
const isString = (value: unknown) => typeof value === "string";
const isStringMap = (value: unknown) => isRecord(value) && Object.values(value).every(isString);

const SCHEMA: Record<keyof Body, (value: unknown) => boolean> = {
  templateID: isString,
  timeout: isSeconds,
  duration: (value) => isSeconds(value) && Number(value) <= 3600,
  metadata: isStringMap,
  envVars: isStringMap,
  autoPause: isBoolean,
  allow_internet_access: isBoolean,
  network: (value) => isRecord(value) && (!("allowPublicTraffic" in value) || isBoolean(value.allowPublicTraffic)),
};

/** Request fields for features that the stand-in lacks. It refuses them, so that no test passes because one was ignored. */
const NOT_MODELLED: Record<string, (value: unknown) => boolean> = {
  autoResume: (value) => isRecord(value) && value.enabled === true,
  autoPauseMemory: (value) => value === false,
  memory: (value) => value === false,
  volumeMounts: Boolean,
  mcp: Boolean,
  iam: Boolean,
};

export async function readBody(exchange: Exchange, required: (keyof Body)[] = []): Promise<Body> {
  const body = parseJsonObject(String(await exchange.body()) || "{}");
  if (body === undefined) throw invalid("the top");
  for (const [field, isValid] of Object.entries(SCHEMA)) {
    if (field in body ? !isValid(body[field]) : required.includes(field as keyof Body)) throw invalid(`"/${field}"`);
  }
  for (const [field, isUsed] of Object.entries(NOT_MODELLED)) {
    if (isUsed(body[field])) throw new HttpError(501, `The lab's E2B does not model ${field}.`);
  }
  return body;
}

function invalid(place: string): HttpError {
  return new HttpError(400, `validation error: request body has an error: doesn't match schema at ${place}`);
}
