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
const isObject = (value: unknown): value is object => value instanceof Object && !Array.isArray(value);
const isStringMap = (value: unknown) => isObject(value) && Object.values(value).every(isString);

const SCHEMA: Record<keyof Body, (value: unknown) => boolean> = {
  templateID: isString,
  timeout: isSeconds,
  duration: (value) => isSeconds(value) && Number(value) <= 3600,
  metadata: isStringMap,
  envVars: isStringMap,
  autoPause: isBoolean,
  allow_internet_access: isBoolean,
  network: (value) => isObject(value) && (!("allowPublicTraffic" in value) || isBoolean(value.allowPublicTraffic)),
};

/** Request fields for features that the stand-in lacks. It refuses them, so that no test passes because one was ignored. */
const NOT_MODELLED: Record<string, (value: unknown) => boolean> = {
  autoResume: (value) => isObject(value) && "enabled" in value && value.enabled === true,
  autoPauseMemory: (value) => value === false,
  memory: (value) => value === false,
  volumeMounts: Boolean,
  mcp: Boolean,
  iam: Boolean,
};

export async function readBody(exchange: Exchange, required: (keyof Body)[] = []): Promise<Body> {
  const body = parse(String(await exchange.body()) || "{}");
  for (const [field, isValid] of Object.entries(SCHEMA)) {
    if (field in body ? !isValid(body[field]) : required.includes(field as keyof Body)) throw invalid(`"/${field}"`);
  }
  for (const [field, isUsed] of Object.entries(NOT_MODELLED)) {
    if (isUsed(body[field])) throw new HttpError(501, `The lab's E2B does not model ${field}.`);
  }
  return body;
}

function parse(text: string): Record<string, unknown> {
  try {
    const body: unknown = JSON.parse(text);
    if (isObject(body)) return body as Record<string, unknown>;
  } catch {
    // Reported below.
  }
  throw invalid("the top");
}

function invalid(place: string): HttpError {
  return new HttpError(400, `validation error: request body has an error: doesn't match schema at ${place}`);
}
