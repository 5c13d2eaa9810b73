import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../root-package.ts";

export interface Example {
  page: string;
  line: number;
  language: string;
  code: string;
  /** The page's latest `execenv.yaml`. */
  config: string | undefined;
}

const FENCE = /^( *)```(\S*).*\n([^]*?)^ *```$/gm;

const inFolder = (folder) => readdirSync(join(CHECKOUT, folder)).map((name) => `${folder}/${name}`);
const read = (page) => readFileSync(join(CHECKOUT, page), "utf8");

/** Paths from the checkout's root. */
export const PAGES = [
  "README.md",
  "CHANGELOG.md",
  ...inFolder("docs").filter((path) => path.endsWith(".md")),
  ...["packages", "apps"].flatMap(inFolder).map((folder) => `${folder}/README.md`),
];

export function examplesOf(page): Example[] {
  if (!existsSync(join(CHECKOUT, page))) return [];
  const text = read(page);
  let config: string | undefined;
  return [...text.matchAll(FENCE)].map(({ 1: indent, 2: language, 3: body, index }) => {
    const code = body.replaceAll(new RegExp(`^${indent}`, "gm"), "");
    if (language === "yaml" && code.startsWith("# execenv.yaml\n")) config = code;
    return { page, line: text.slice(0, index).split("\n").length, language, code, config };
  });
}

export function isRunnable({ language, code }: Example) {
  if (language === "ts") return !/from "(?:[^"]*\/)?vitest"/.test(code);
  return language === "sh" && code.split("\n").every((line) => line === "" || line.startsWith("execenv "));
}

/** Whether it imports what the root install lacks, so that `test/frameworks/frameworks.test.ts` checks it. */
export function needsFramework({ code }: Example) {
  return /from "(?:@earendil-works\/|deepagents")/.test(code);
}

/** The page's relative links that lead to no file, or to no heading of it. */
export function brokenLinks(page) {
  const prose = withoutBlocks(page).replaceAll(/`[^`\n]*`/g, "");
  const links = [...prose.matchAll(/\]\(([^)\s]+)\)/g)].map(([, link]) => link);
  return links.filter((link) => {
    if (URL.canParse(link)) return false;
    const [path, anchor] = link.split("#");
    const target = path ? join(page, "..", path) : page;
    return !existsSync(join(CHECKOUT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
}

function withoutBlocks(page) {
  return read(page).replaceAll(FENCE, "");
}

function anchorsOf(page) {
  return [...withoutBlocks(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
}
