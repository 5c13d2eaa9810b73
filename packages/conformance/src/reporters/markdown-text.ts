import { safeLine, safeLines } from "./escape.ts";

/** What would end a code span or a cell, or be trimmed from one. */
const UNFIT_FOR_SPAN = /[`|]|^ | $|^$/;

/** Text as code, on one line and fit for a cell. Outside code, GitHub makes links, mentions and emoji even of escaped text. */
export function code(text: string): string {
  const line = safeLine(text);
  if (!UNFIT_FOR_SPAN.test(line)) return `\`${line}\``;
  return `<code>${line.replace(/[!-/:-@[-`{-~]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</code>`;
}

/** Text as a block of code. With a bar before it, no line can close the fence. */
export function codeBlock(text: string): string {
  return ["```text", ...safeLines(text).map((line) => `| ${line}`), "```"].join("\n");
}

/** The first row is the head. Cells are Markdown. */
export function table([head = [], ...body]: readonly (readonly string[])[]): string {
  return [head, head.map(() => "---"), ...body].map((row) => `| ${row.join(" | ")} |`).join("\n");
}
