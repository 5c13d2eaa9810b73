import type { RemoteExecutionError } from "@execenv/core";
import { badConfig } from "../errors.ts";

/** One line of an SSH configuration. */
export interface Directive {
  /** In lower case. */
  keyword: string;
  words: string[];
  /** The raw text after the keyword, for directives whose value is a shell command. */
  text: string;
  /** The file and line, for messages. */
  location: string;
}

/** Matches `keyword [=] value`. Trailing space is trimmed by a greedy match, since a lazy match is quadratic. */
const LINE = /^\s*([^\s=#][^\s=]*)\s*=?\s*(.*[^ \t\r\f])?/s;

export function parseDirectives(content: string, file: string): Directive[] {
  return content.split("\n").flatMap((line, index) => {
    const [, keyword, text = ""] = LINE.exec(line) ?? [];
    if (keyword === undefined) return [];
    const location = `${file} line ${index + 1}`;
    const words = splitWords(text);
    if (!words) throw badDirective({ location }, "a quote is not closed");
    if (text === "") throw badDirective({ location }, "a keyword has no value");
    return [{ keyword: keyword.toLowerCase(), words, text, location }];
  });
}

/** The error never quotes the line: it may hold a secret, or the file may be a private key passed by mistake. */
export function badDirective({ location }: Pick<Directive, "location">, problem: string): RemoteExecutionError {
  return badConfig(`The SSH configuration is wrong at ${location}: ${problem}.`);
}

/**
 * Splits a value by OpenSSH's rules: single and double quotes group words, a backslash escapes a quote, a backslash or
 * a space, and `#` starts a comment only between words. Returns `undefined` if a quote is not closed.
 */
function splitWords(text: string): string[] | undefined {
  const words: string[] = [];
  let word: string | undefined;
  let quote = "";
  for (let index = 0; index < text.length; index++) {
    const character = text.charAt(index);
    if (word === undefined && character === "#") break;
    if (!quote && (character === " " || character === "\t")) {
      if (word !== undefined) words.push(word);
      word = undefined;
      continue;
    }
    word ??= "";
    if (character === "\\" && (quote ? /['"\\]/ : /['"\\ ]/).test(text.charAt(index + 1))) word += text.charAt(++index);
    else if (character === quote) quote = "";
    else if (!quote && (character === '"' || character === "'")) quote = character;
    else word += character;
  }
  if (quote) return undefined;
  return word === undefined ? words : [...words, word];
}
