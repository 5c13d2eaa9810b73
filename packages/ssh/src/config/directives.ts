import type { RemoteExecutionError } from "@execenv/core";
import { badConfig } from "../errors.ts";

/** One line of an SSH configuration. */
export interface Directive {
  /** In lower case. */
  keyword: string;
  words: string[];
  /** All that follows the keyword, for directives that hold a shell command. */
  text: string;
  /** The file and line, for messages. */
  place: string;
}

/** The value ends at its last character that is no space. A lazy match would take quadratic time to find that. */
const LINE = /^\s*([^\s=#][^\s=]*)\s*=?\s*(.*[^ \t\r\f])?/s;

export function parseDirectives(content: string, file: string): Directive[] {
  return content.split("\n").flatMap((line, index) => {
    const [, keyword, text = ""] = LINE.exec(line) ?? [];
    if (keyword === undefined) return [];
    const place = `${file} line ${index + 1}`;
    const words = splitWords(text);
    if (!words) throw badDirective({ place }, "a quote is not closed");
    if (text === "") throw badDirective({ place }, "a keyword has no value");
    return [{ keyword: keyword.toLowerCase(), words, text, place }];
  });
}

/** The line itself is never shown: it may hold a secret, or the file may be a key that was named by mistake. */
export function badDirective({ place }: Pick<Directive, "place">, problem: string): RemoteExecutionError {
  return badConfig(`The SSH configuration is wrong at ${place}: ${problem}.`);
}

/** OpenSSH's quoting: both kinds of quote, a backslash before those, itself or a space, and `#` only between words. */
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
