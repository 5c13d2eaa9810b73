import { type Document, type ErrorCode, isMap, isScalar, type Node, visit, type YAMLError } from "yaml";

/** A syntax error, or valid YAML that does not mean what its author must have intended. */
export class ParseError extends Error {
  readonly offset: number;

  constructor(offset: number, message: string) {
    super(message);
    this.offset = offset;
  }
}

const NOT_JSON = "This is not JSON. Check the quotes, commas and brackets, and remove any comment.";
const ODD_SPACE = "There is a no-break or other unusual space. Use a plain one.";
export const QUOTE_IT = "If it is text, put it in quotes.";
const CHECK_LAYOUT = 'Check the indentation here and above, and put quotes round a value that holds ": ".';

// The parser's own messages quote the source, where a secret may be.
const YAML_MESSAGES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "A backslash in double quotes starts no valid escape. Double it.",
  BAD_INDENT: "The indentation is uneven, or a bracket above is not closed.",
  BAD_SCALAR_START: `A value starts with a character that YAML reserves. ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY: `A key is out of place. ${CHECK_LAYOUT}`,
  MISSING_CHAR: "A quote, bracket, comma, colon or space is missing, here or above.",
  MULTILINE_IMPLICIT_KEY: `A key lacks its ": ". ${CHECK_LAYOUT}`,
  MULTIPLE_DOCS: "A second document starts here. A file holds one.",
  TAB_AS_INDENT: "YAML does not allow tabs as indentation. Use spaces.",
  TAG_RESOLVE_FAILED: `A value that starts with ! is a tag, and this one is not supported. ${QUOTE_IT}`,
};

const JSON_MESSAGES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "A backslash starts no valid escape. Double it.",
  MULTIPLE_DOCS: "A second document starts here. A file holds one.",
};

/** Throws a `ParseError` for the first problem in a parsed file. */
export function checkSyntax(document: Document, text: string, isJson: boolean): void {
  const error = document.errors[0] ?? document.warnings[0];
  if (error) throw new ParseError(error.pos[0], explain(error, text, isJson));

  visit(document, {
    Node(role, node) {
      // The parser takes any bare key, and so would read a // comment as the start of a key.
      const isBareKey = isJson && role === "key" && isScalar(node) && node.type === "PLAIN";
      const mistake = isBareKey ? parseErrorAt(node, NOT_JSON) : findLikelyMistake(node);
      if (mistake) throw mistake;
    },
  });
}

export function parseErrorAt(node: Node, message: string): ParseError {
  return new ParseError(node.range?.[0] ?? 0, message);
}

function explain({ code, pos: [offset] }: YAMLError, text: string, isJson: boolean): string {
  const line = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1)[0] ?? "";
  if (line.startsWith("```")) return "This is a fence from Markdown. Remove it.";
  if (/[^\S \t]/.test(line)) return ODD_SPACE;
  if (isJson) return JSON_MESSAGES[code] ?? NOT_JSON;
  if (text.startsWith("${", offset - 1)) return 'Inside { } or [ ], a variable needs quotes: "${NAME}".';
  return YAML_MESSAGES[code] ?? `This is not valid YAML. ${CHECK_LAYOUT}`;
}

/** Finds valid YAML that its author cannot have intended. */
function findLikelyMistake(node: Node): ParseError | undefined {
  if (isMap(node)) {
    const bare = node.items.find((pair) => pair.value === null)?.key;
    if (!isScalar(bare)) return undefined;
    const remedy = "Put a space after its colon, and quotes round a value that holds a comma.";
    return parseErrorAt(bare, `A key has no value. ${remedy}`);
  }
  if (!isScalar(node) || node.type !== "PLAIN" || typeof node.value !== "string") return undefined;
  if (/^[“”‘’„]/.test(node.value)) return parseErrorAt(node, "These are typographic quotes. Use \" or '.");
  return /^\s|\s$/.test(node.value) ? parseErrorAt(node, ODD_SPACE) : undefined;
}
