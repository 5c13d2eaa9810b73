import { type Document, type ErrorCode, isMap, isScalar, type Node, visit, type YAMLError } from "yaml";

/** Something that makes a file unreadable, or that would be read otherwise than its writer meant. */
interface SyntaxFault {
  offset: number;
  message: string;
}

const NOT_JSON = "This is not JSON. Check the quotes, commas and brackets, and remove any comment.";
const ODD_SPACE = "There is a no-break or other unusual space. Use a plain one.";
const QUOTE_IT = "If it is text, put it in quotes.";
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

/** The first fault of a parsed file, if it has one. */
export function findSyntaxFault(document: Document, text: string, isJson: boolean): SyntaxFault | undefined {
  const [error] = [...document.errors, ...document.warnings];
  if (error) return { offset: error.pos[0], message: explain(error, text, isJson) };

  let fault: SyntaxFault | undefined;
  visit(document, {
    Node(role, node, ancestors) {
      // The parser takes any bare key, and so would read a // comment as the start of one.
      const isBareKey = isJson && role === "key" && isScalar(node) && node.type === "PLAIN";
      fault = isBareKey ? at(node, NOT_JSON) : findTrap(node, ancestors, document);
      return fault && visit.BREAK;
    },
  });
  return fault;
}

function explain({ code, pos: [offset] }: YAMLError, text: string, isJson: boolean): string {
  if (code === "DUPLICATE_KEY") {
    return `The key ${/^["']?([\w.-]*)/.exec(text.slice(offset))?.[1]} is here for the second time. Keep one.`;
  }
  const line = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1)[0] ?? "";
  if (line.startsWith("```")) return "This is a fence from Markdown. Remove it.";
  if (/[^\S \t]/.test(line)) return ODD_SPACE;
  if (isJson) return JSON_MESSAGES[code] ?? NOT_JSON;
  if (text.startsWith("${", offset - 1)) return 'Inside { } or [ ], a variable needs quotes: "${NAME}".';
  return YAML_MESSAGES[code] ?? `This is not valid YAML. ${CHECK_LAYOUT}`;
}

/** Valid YAML, or YAML whose fault the parser reports without a place. */
function findTrap(node: Node, ancestors: readonly unknown[], document: Document): SyntaxFault | undefined {
  if (isMap(node)) {
    const bare = node.items.find((pair) => pair.value === null)?.key;
    if (!isScalar(bare)) return undefined;
    return at(bare, "A key has no value. Put a space after its colon, and quotes round a value that holds a comma.");
  }
  if (isScalar(node)) {
    if (node.type !== "PLAIN" || typeof node.value !== "string") return undefined;
    if (/^[“”‘’„]/.test(node.value)) return at(node, "These are typographic quotes. Use \" or '.");
    return /^\s|\s$/.test(node.value) ? at(node, ODD_SPACE) : undefined;
  }
  if (!("resolve" in node)) return undefined;
  const target = node.resolve(document);
  if (!target) return at(node, `A value that starts with * is an alias, and this one has no anchor. ${QUOTE_IT}`);
  return ancestors.includes(target) ? at(node, "An alias is inside its own anchor.") : undefined;
}

function at(node: Node, message: string): SyntaxFault {
  return { offset: node.range?.[0] ?? 0, message };
}
