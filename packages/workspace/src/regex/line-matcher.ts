import { buildAutomaton, type Node } from "./automaton.ts";
import { contains } from "./character-set.ts";
import type { Assertion, Expression } from "./expression.ts";

/** In nodes and transitions, each of about a pointer's size. */
const MAX_CACHED = 2_000_000;
const ASCII = 128;

/** What lies to one side of a place in a line. */
type Side = "edge" | "word" | "other";

/** How far a pattern has come in a line. */
export interface Progress {
  readonly nodes: readonly Node[];
  readonly behind: Side;
  readonly afterAscii: (Progress | undefined)[];
  afterOthers?: Map<number, Progress>;
  matchesAtEnd?: boolean;
}

const MATCHED: Progress = { nodes: [], behind: "edge", afterAscii: [], matchesAtEnd: true };

/**
 * Tells whether lines match, in time linear in their length, by a deterministic automaton that is built as it is
 * needed. Unlike a RegExp it never backtracks, and takes a line in pieces, between which its caller can stop.
 */
export class LineMatcher {
  readonly #entry: Node;
  #known = new Map<string, Progress>();
  #cached = 0;
  #step = 0;
  #start: Progress | undefined;

  constructor(expression: Expression) {
    this.#entry = buildAutomaton(expression);
  }

  get start(): Progress {
    return (this.#start ??= this.#progressOf([], "edge"));
  }

  /** `text` holds whole characters. */
  advance(from: Progress, text: string): Progress {
    let progress = from;
    for (let at = 0; at < text.length && progress !== MATCHED; at++) {
      const unit = text.charCodeAt(at);
      if (unit < ASCII) progress = progress.afterAscii[unit] ?? this.#learn(progress, unit);
      else {
        const code = text.codePointAt(at) ?? unit;
        if (code > 0xffff) at++;
        progress = progress.afterOthers?.get(code) ?? this.#learn(progress, code);
      }
    }
    return progress;
  }

  /** Where in `text` the first match ends, if a character of `text` follows it. */
  matchEnd(from: Progress, text: string): number | undefined {
    if (this.advance(from, text) !== MATCHED) return undefined;
    let [progress, at] = [from, 0];
    for (const character of text) {
      progress = this.advance(progress, character);
      if (progress === MATCHED) break;
      at += character.length;
    }
    return at;
  }

  matchesAtEnd(progress: Progress): boolean {
    return (progress.matchesAtEnd ??= this.#follow(progress, "edge", -1) === "match");
  }

  #learn(from: Progress, code: number): Progress {
    if (this.#cached > MAX_CACHED) [this.#known, this.#cached, this.#start] = [new Map(), 0, undefined];
    const side = /\w/.test(String.fromCodePoint(code)) ? "word" : "other";
    const nodes = this.#follow(from, side, code);
    const next = nodes === "match" ? MATCHED : this.#progressOf(nodes, side);
    if (code < ASCII) from.afterAscii[code] = next;
    else {
      (from.afterOthers ??= new Map()).set(code, next);
      this.#cached += 4;
    }
    return next;
  }

  /** The nodes after `code`, unless the pattern is matched before it. A match may start anywhere. */
  #follow({ nodes, behind }: Progress, ahead: Side, code: number): Node[] | "match" {
    const step = ++this.#step;
    const reached = new Set<Node>();
    const waiting = [this.#entry, ...nodes];
    for (let node = waiting.pop(); node; node = waiting.pop()) {
      if (node.seen === step) continue;
      node.seen = step;
      if (node.type === "match") return "match";
      if (node.type === "fork") waiting.push(...node.ways);
      else if (node.type === "assertion") {
        if (holds(node.assertion, behind, ahead)) waiting.push(node.next);
      } else if (contains(node.set, code)) reached.add(node.next);
    }
    return [...reached].sort((left, right) => left.id - right.id);
  }

  #progressOf(nodes: Node[], behind: Side): Progress {
    const key = behind + String.fromCharCode(...nodes.map(({ id }) => id));
    let progress = this.#known.get(key);
    if (!progress) {
      progress = { nodes, behind, afterAscii: Array<undefined>(ASCII).fill(undefined) };
      this.#known.set(key, progress);
      this.#cached += ASCII + nodes.length;
    }
    return progress;
  }
}

function holds(assertion: Assertion, behind: Side, ahead: Side): boolean {
  if (assertion === "start") return behind === "edge";
  if (assertion === "end") return ahead === "edge";
  return ((behind === "word") !== (ahead === "word")) === (assertion === "boundary");
}
