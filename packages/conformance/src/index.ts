export { type ExpectedFailuresFile, parseExpectedFailures } from "./expected-failures-file.ts";
export { formatGithub } from "./reporters/github.ts";
export { formatJson } from "./reporters/json.ts";
export { formatJunit } from "./reporters/junit.ts";
export { formatMarkdown } from "./reporters/markdown.ts";
export { formatResult, formatSummary, formatTerminal, type TerminalOptions } from "./reporters/terminal.ts";
export { createConformance } from "./runner/suite.ts";
export type * from "./types.ts";
