import { buildAutomaton, type NfaNode } from "./automaton.ts";
import { contains } from "./character-set.ts";
import type { Assertion, Expression } from "./expression.ts";

/** The size limit of the state cache, counted in nodes and transitions. Each takes about one pointer of memory. */
const MAX_CACHE_SIZE = 2_000_000;
const ASCII = 128;

/** What `^`, `$` and `\b` need to know about a neighbouring character. "edge" is the start or end of the line. */
type CharacterKind = "edge" | "word" | "other";

/** A state of the DFA: the active NFA nodes, the kind of the last character, and the cached transitions. */
export interface DfaState {
  readonly nodes: readonly NfaNode[];
  readonly previous: CharacterKind;
  readonly asciiTransitions: (DfaState | undefined)[];
  otherTransitions?: Map<number, DfaState>;
  matchesAtEnd?: boolean;
}

const MATCHED: DfaState = { nodes: [], previous: "edge", asciiTransitions: [], matchesAtEnd: true };

/**
 * Tests lines against a pattern in linear time, with a lazily built DFA.
 *
 * It takes a line in pieces, so the caller can yield, time out or abort within a line, and never holds a whole line in
 * memory. RegExp and re2js cannot do that. re2js 2.12 is about as fast, but each match is one blocking call: it took
 * 2.7 s for `a[ab]{900}[^ab]x?$` on a line of 200 kB.
 */
export class LineMatcher {
  readonly #entry: NfaNode;
  #states = new Map<string, DfaState>();
  #cacheSize = 0;
  #step = 0;
  #start: DfaState | undefined;

  constructor(expression: Expression) {
    this.#entry = buildAutomaton(expression);
  }

  get start(): DfaState {
    return (this.#start ??= this.#stateOf([], "edge"));
  }

  /** Returns the state after `text`, which must not start or end within a surrogate pair. */
  advance(from: DfaState, text: string): DfaState {
    let state = from;
    for (let at = 0; at < text.length && state !== MATCHED; at++) {
      const unit = text.charCodeAt(at);
      if (unit < ASCII) state = state.asciiTransitions[unit] ?? this.#addTransition(state, unit);
      else {
        const code = text.codePointAt(at) ?? unit;
        if (code > 0xffff) at++;
        state = state.otherTransitions?.get(code) ?? this.#addTransition(state, code);
      }
    }
    return state;
  }

  /** The index in `text` at which the first match ends. A match is only seen once the character after it is read. */
  matchEnd(from: DfaState, text: string): number | undefined {
    if (this.advance(from, text) !== MATCHED) return undefined;
    let [state, at] = [from, 0];
    for (const character of text) {
      state = this.advance(state, character);
      if (state === MATCHED) break;
      at += character.length;
    }
    return at;
  }

  matchesAtEnd(state: DfaState): boolean {
    return (state.matchesAtEnd ??= this.#follow(state, "edge", -1) === "match");
  }

  #addTransition(from: DfaState, code: number): DfaState {
    if (this.#cacheSize > MAX_CACHE_SIZE) [this.#states, this.#cacheSize, this.#start] = [new Map(), 0, undefined];
    const kind = /\w/.test(String.fromCodePoint(code)) ? "word" : "other";
    const nodes = this.#follow(from, kind, code);
    const next = nodes === "match" ? MATCHED : this.#stateOf(nodes, kind);
    if (code < ASCII) from.asciiTransitions[code] = next;
    else {
      (from.otherTransitions ??= new Map()).set(code, next);
      this.#cacheSize += 4;
    }
    return next;
  }

  /** The NFA nodes that are active after the character `code`, or "match" if a match ends just before it. */
  #follow({ nodes, previous }: DfaState, upcoming: CharacterKind, code: number): NfaNode[] | "match" {
    const step = ++this.#step;
    const reached = new Set<NfaNode>();
    const pending = [this.#entry, ...nodes];
    for (let node = pending.pop(); node; node = pending.pop()) {
      if (node.visitedAtStep === step) continue;
      node.visitedAtStep = step;
      if (node.type === "match") return "match";
      if (node.type === "fork") pending.push(...node.branches);
      else if (node.type === "assertion") {
        if (assertionHolds(node.assertion, previous, upcoming)) pending.push(node.next);
      } else if (contains(node.set, code)) reached.add(node.next);
    }
    return [...reached].sort((left, right) => left.id - right.id);
  }

  #stateOf(nodes: NfaNode[], previous: CharacterKind): DfaState {
    const key = previous + String.fromCharCode(...nodes.map(({ id }) => id));
    let state = this.#states.get(key);
    if (!state) {
      state = { nodes, previous, asciiTransitions: Array<undefined>(ASCII).fill(undefined) };
      this.#states.set(key, state);
      this.#cacheSize += ASCII + nodes.length;
    }
    return state;
  }
}

function assertionHolds(assertion: Assertion, previous: CharacterKind, upcoming: CharacterKind): boolean {
  if (assertion === "start") return previous === "edge";
  if (assertion === "end") return upcoming === "edge";
  return ((previous === "word") !== (upcoming === "word")) === (assertion === "boundary");
}
