import { Composer, type CST, type Document, Lexer, Parser, YAMLParseError } from "yaml";
import { MAX_DEPTH, TOO_DEEP } from "../config/limits.ts";
import { ParseError } from "./syntax.ts";

/** In addition to the open mappings and lists, the parser's stack holds the document and at most one scalar. */
const MAX_STACK = MAX_DEPTH + 2;

/** Like the library's `parseDocument`, but it throws a `ParseError` at nesting that would overflow the call stack. */
export function readDocument(text: string, isJson: boolean): Document {
  const composer = new Composer({
    schema: isJson ? "json" : "core",
    stringKeys: true,
    resolveKnownTags: false,
    // The library's check takes quadratic time. `readValues` finds repeated keys.
    uniqueKeys: false,
  });
  const [first, second] = withoutStackTraces(() => {
    // Only two documents are taken from the generator.
    const [head, next] = composer.compose(tokensOf(text), true, text.length);
    return [head, next];
  });
  const document = first as Document.Parsed;
  if (second) document.errors.push(new YAMLParseError([second.range[0], second.range[1]], "MULTIPLE_DOCS", ""));
  return document;
}

/** The library makes an `Error` for every syntax error, and the stack traces of a million would take many seconds. */
function withoutStackTraces<T>(work: () => T): T {
  const { stackTraceLimit } = Error;
  Reflect.set(Error, "stackTraceLimit", 0);
  try {
    return work();
  } finally {
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

function* tokensOf(text: string): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    const { offset } = parser;
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_STACK) throw new ParseError(offset, TOO_DEEP);
  }
  yield* parser.end();
}
