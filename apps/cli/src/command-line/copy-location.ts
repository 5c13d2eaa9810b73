import { show } from "@execenv/core/adapter";
import { laneOfShorthand } from "./shorthand.ts";

/** A source or destination of `cp`, parsed from `[LANE:]PATH`. Without a lane, the path is on this machine. */
export interface CopyLocation {
  lane: string | undefined;
  path: string;
}

/** Parses a local path, or a shorthand with a path. Their meaning does not depend on the configuration. */
function unambiguousLocation(text: string): CopyLocation | undefined {
  if (!text.includes(":") || /^(\.{0,2}\/|:)/.test(text)) return { lane: undefined, path: text };
  const afterType = text.indexOf(":") + 1;
  if (!laneOfShorthand(text) || !/^[^/~.].*:/s.test(text.slice(afterType))) return undefined;
  // A shorthand may contain colons. It ends at the first colon before `/`, `~` or `.`, or else at the last colon.
  const beforePath = text.slice(afterType).search(/:[/~.]/);
  return splitAt(text, beforePath < 0 ? text.lastIndexOf(":") : afterType + beforePath);
}

/** @param names The names of the configuration's lanes, which may contain colons and slashes. */
export function parseLocation(text: string, names: readonly string[]): CopyLocation {
  const explicit = unambiguousLocation(text);
  if (explicit) return explicit;
  const [named] = names.filter((name) => text.startsWith(`${name}:`)).sort((left, right) => right.length - left.length);
  if (named !== undefined) return splitAt(text, named.length);
  if (laneOfShorthand(text)) {
    throw new Error(`${show(text)} has no path. Add one after a colon, as in ssh:HOST:/tmp/notes.txt`);
  }
  const colon = text.indexOf(":");
  return text.slice(0, colon).includes("/") ? { lane: undefined, path: text } : splitAt(text, colon);
}

/** The lanes that these `[LANE:]PATH` arguments may name, as far as can be told without the configuration. */
export function lanesNamedIn(texts: readonly string[]): string[] {
  return texts.flatMap((text) => (unambiguousLocation(text) ?? splitAt(text, text.indexOf(":"))).lane ?? []);
}

function splitAt(text: string, colon: number): CopyLocation {
  return { lane: text.slice(0, colon), path: text.slice(colon + 1) || "." };
}
