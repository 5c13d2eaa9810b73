import { type Exchange, HttpError, sendJson } from "../http.ts";
import type { Account } from "./account.ts";
import type { Sandbox } from "./sandbox.ts";
import { listView } from "./views.ts";

const PAGE_LIMIT = 100;

/** Serves one page of the sandboxes that match the query, by default the newest first. */
export function listSandboxes(account: Account, exchange: Exchange): void {
  const query = exchange.url.searchParams;
  const limit = Number(query.get("limit") ?? PAGE_LIMIT);
  if (!(limit >= 1 && limit <= PAGE_LIMIT)) {
    throw new HttpError(400, 'validation error: parameter "limit" in query has an error');
  }
  const direction = query.get("order") === "asc" ? 1 : -1;
  const compare = (left: string, right: string) => direction * left.localeCompare(right);
  const cursor = query.get("nextToken");
  const found = account
    .all()
    .filter(matcher(query))
    .filter((sandbox) => !cursor || compare(position(sandbox), cursor) > 0)
    .sort((left, right) => compare(position(left), position(right)));
  const last = found.length > limit ? found[limit - 1] : undefined;
  sendJson(exchange, 200, found.slice(0, limit).map(listView), last && { "x-next-token": position(last) });
}

function position({ startedAt, id }: Sandbox): string {
  return `${startedAt}${id}`;
}

function matcher(query: URLSearchParams): (sandbox: Sandbox) => boolean {
  const labels = parseMetadata(query.get("metadata"));
  const states = query.getAll("state").flatMap((list) => list.split(","));
  const name = query.get("template");
  const startedAfter = Date.parse(query.get("startedAfter") ?? "") || 0;
  return ({ creation, state, template, startedAt }) =>
    labels.every(([key = "", value]) => creation.metadata?.[key] === value) &&
    (states.length === 0 || states.includes(state)) &&
    (!name || name === template.id || name === template.alias) &&
    startedAt >= startedAfter;
}

/** The filter is unescaped once as a whole before it is split, and then once more in each part. */
function parseMetadata(filter: string | null): string[][] {
  if (!filter) return [];
  const unescaped = (text: string) => decodeURIComponent(text.replaceAll("+", " "));
  try {
    const pairs = unescaped(filter)
      .split("&")
      .map((pair) => pair.split("=").map(unescaped));
    if (pairs.every((pair) => pair.length === 2)) return pairs;
  } catch {
    // Reported below.
  }
  throw new HttpError(400, "Error parsing metadata");
}
