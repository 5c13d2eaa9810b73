import { show } from "@execenv/core/adapter";
import { laneOfShorthand } from "./shorthand.ts";

/** One side of `cp`, as `[LANE:]PATH` gives it. Without a lane, it is on this machine. */
export interface Place {
  lane: string | undefined;
  path: string;
}

/** The place, if the text alone decides it. No configuration can then change its meaning. */
function explicitPlace(text: string): Place | undefined {
  if (!text.includes(":") || /^(\.{0,2}\/|:)/.test(text)) return { lane: undefined, path: text };
  const subject = text.indexOf(":") + 1;
  if (!laneOfShorthand(text) || !/^[^/~.].*:/s.test(text.slice(subject))) return undefined;
  // A shorthand may hold colons itself. It ends at the first that a `/`, `~` or `.` follows, or else at the last.
  const beforePath = text.slice(subject).search(/:[/~.]/);
  return splitAt(text, beforePath < 0 ? text.lastIndexOf(":") : subject + beforePath);
}

/** @param names Those of the configuration's lanes, which may hold colons and slashes. */
export function parsePlace(text: string, names: readonly string[]): Place {
  const explicit = explicitPlace(text);
  if (explicit) return explicit;
  const [named] = names.filter((name) => text.startsWith(`${name}:`)).sort((left, right) => right.length - left.length);
  if (named !== undefined) return splitAt(text, named.length);
  if (laneOfShorthand(text)) {
    throw new Error(`${show(text)} has no path. Add one after a colon, as in ssh:HOST:/tmp/notes.txt`);
  }
  const colon = text.indexOf(":");
  return text.slice(0, colon).includes("/") ? { lane: undefined, path: text } : splitAt(text, colon);
}

/** The lanes that these texts may name, before the configuration has been read. */
export function lanesNamedIn(texts: readonly string[]): string[] {
  return texts.flatMap((text) => (explicitPlace(text) ?? splitAt(text, text.indexOf(":"))).lane ?? []);
}

function splitAt(text: string, colon: number): Place {
  return { lane: text.slice(0, colon), path: text.slice(colon + 1) || "." };
}
