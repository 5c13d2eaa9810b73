/** One setting. In `key`, the section and the name are in lower case. A name without `=` has the value "true". */
export interface ConfigEntry {
  key: string;
  value: string;
}

const SPACE_OR_COMMENT = /\s+|[#;].*/y;
const SECTION = /\[([\w.-]+)(?:[ \t]+"((?:[^"\\\n]|\\.)*)")?\]/y;
const NAME = /([A-Za-z][\w-]*)[ \t]*(=?)/y;
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", t: "\t", b: "\b", "\n": "" };

/** Parses a git config file into its settings, in order. Stops at the first line that git would reject. */
export function parseConfig(content: string): ConfigEntry[] {
  const text = content.replaceAll("\r\n", "\n");
  const entries: ConfigEntry[] = [];
  let section = "";
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };

  while (at < text.length) {
    if (take(SPACE_OR_COMMENT)) continue;
    const [, sectionName, subsection] = take(SECTION) ?? [];
    if (sectionName !== undefined) {
      section = sectionName.toLowerCase() + (subsection === undefined ? "" : `.${subsection.replace(/\\(.)/g, "$1")}`);
      continue;
    }
    const [, name, equals] = take(NAME) ?? [];
    if (name === undefined) break;
    const { value, end } = equals ? readValue(text, at) : { value: "true", end: at };
    entries.push({ key: `${section}.${name.toLowerCase()}`, value });
    at = end;
  }
  return entries;
}

export function isTrue(value: string | undefined): boolean {
  return /^(true|yes|on|[1-9]\d*)$/i.test(value ?? "");
}

/** Reads a value up to a comment or an unescaped newline. Leading and trailing spaces are kept only within quotes. */
function readValue(text: string, start: number): { value: string; end: number } {
  let value = "";
  let spaces = "";
  let isQuoted = false;
  let at = start;
  for (; at < text.length && text[at] !== "\n"; at++) {
    const character = text.charAt(at);
    if (!isQuoted && (character === "#" || character === ";")) break;
    if (!isQuoted && (character === " " || character === "\t")) {
      if (value !== "") spaces += character;
      continue;
    }
    value += spaces;
    spaces = "";
    if (character === '"') isQuoted = !isQuoted;
    else if (character === "\\") value += ESCAPES[text.charAt(++at)] ?? text.charAt(at);
    else value += character;
  }
  return { value, end: at };
}
