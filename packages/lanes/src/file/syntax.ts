import { type Document, type ErrorCode, isMap, isScalar, type Node, visit, type YAMLError } from "yaml";

/** Something that makes a file unreadable, or that would be read otherwise than its writer meant. */
export class SyntaxFault extends Error {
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

/** Throws the first fault of a parsed file, if it has one. */
export function checkSyntax(document: Document, text: string, isJson: boolean): void {
  const error = document.errors[0] ?? document.warnings[0];
  if (error) throw new SyntaxFault(error.pos[0], explain(error, text, isJson));

  visit(document, {
    Node(role, node) {
      // The parser takes any bare key, and so would read a // comment as the start of one.
      const isBareKey = isJson && role === "key" && isScalar(node) && node.type === "PLAIN";
      const fault = isBareKey ? faultAt(node, NOT_JSON) : findTrap(node);
      if (fault) throw fault;
    },
  });
}

export function faultAt(node: Node, message: string): SyntaxFault {
  return new SyntaxFault(node.range?.[0] ?? 0, message);
}

function explain({ code, pos: [offset] }: YAMLError, text: string, isJson: boolean): string {
  const line = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1)[0] ?? "";
  if (line.startsWith("```")) return "This is a fence from Markdown. Remove it.";
  if (/[^\S \t]/.test(line)) return ODD_SPACE;
  if (isJson) return JSON_MESSAGES[code] ?? NOT_JSON;
  if (text.startsWith("${", offset - 1)) return 'Inside { } or [ ], a variable needs quotes: "${NAME}".';
  return YAML_MESSAGES[code] ?? `This is not valid YAML. ${CHECK_LAYOUT}`;
}

/** Valid YAML that its writer cannot have meant. */
function findTrap(node: Node): SyntaxFault | undefined {
  if (isMap(node)) {
    const bare = node.items.find((pair) => pair.value === null)?.key;
    if (!isScalar(bare)) return undefined;
    const remedy = "Put a space after its colon, and quotes round a value that holds a comma.";
    return faultAt(bare, `A key has no value. ${remedy}`);
  }
  if (!isScalar(node) || node.type !== "PLAIN" || typeof node.value !== "string") return undefined;
  if (/^[“”‘’„]/.test(node.value)) return faultAt(node, "These are typographic quotes. Use \" or '.");
  return /^\s|\s$/.test(node.value) ? faultAt(node, ODD_SPACE) : undefined;
}
