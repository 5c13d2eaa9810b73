import { safeLine, safeLines } from "./escape.ts";

/** Matches text that backticks cannot hold: it would end the code span or the table cell, or be trimmed. */
const UNFIT_FOR_SPAN = /[`|]|^ | $|^$/;

/** Formats text as inline code for a table cell. Outside code, GitHub makes links and mentions of escaped text. */
export function inlineCode(text: string): string {
  const line = safeLine(text);
  if (!UNFIT_FOR_SPAN.test(line)) return `\`${line}\``;
  return `<code>${line.replace(/[!-/:-@[-`{-~]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</code>`;
}

/** Formats text as a code block. Each line starts with "|", so that none can close the fence. */
export function codeBlock(text: string): string {
  return ["```text", ...safeLines(text).map((line) => `| ${line}`), "```"].join("\n");
}

/** Formats a table whose first row is the header. The cells must already be Markdown. */
export function table([head = [], ...body]: readonly (readonly string[])[]): string {
  return [head, head.map(() => "---"), ...body].map((row) => `| ${row.join(" | ")} |`).join("\n");
}
