import { expect, test } from "vitest";
import { formatJson, formatJunit, formatResult, formatSummary, formatTerminal } from "../src/index.ts";

const HOSTILE = '</failure>]]>&"\x1b[2J\x9b\r\0\u202e\u{e0041}\udcff\uffff\npass  forged\n::error::x';
const UNSAFE = /[\0-\t\v-\x1f\x7f-\x9f\p{Cf}\p{Cs}\uffff]/u;

const base = { clause: "Files: it works.", slow: false, durationMs: 1500 };
const passed = { ...base, id: "a.one", title: "one works", status: "passed" };
const failed = { ...base, id: "a.two", title: "two works", status: "failed", message: "Got 1.\nNot 2." };
const skipped = { ...base, id: "b.three", title: "three works", status: "skipped", message: "No hook." };
const report = {
  version: 1,
  name: "box",
  ok: false,
  aborted: false,
  startedAt: "2001-02-03T04:05:06.000Z",
  durationMs: 2345,
  counts: { passed: 1, failed: 1, skipped: 1 },
  results: [passed, failed, skipped],
};
const hostile = {
  ...report,
  name: HOSTILE,
  results: [passed, { ...failed, message: HOSTILE }, { ...skipped, message: HOSTILE }],
};

test("the terminal report shows each result, the reasons, and a summary", () => {
  expect(formatTerminal(report).split("\n")).toEqual([
    "pass  a.one: one works",
    "FAIL  a.two: two works",
    "      | Got 1.",
    "      | Not 2.",
    "      | The contract: Files: it works.",
    "skip  b.three: three works",
    "      | No hook.",
    "",
    "Failed: a.two",
    "box: 1 passed, 1 failed, 1 skipped in 2.3 s",
    "",
  ]);
});

test("colour comes only when asked for", () => {
  expect(formatResult(passed, { color: true })).toBe("\x1b[32mpass\x1b[39m  a.one: one works\n");
});

test("hostile text moves no cursor and starts no line of its own in a terminal", () => {
  const text = formatTerminal(hostile);
  expect(text).not.toMatch(UNSAFE);
  expect(text).not.toMatch(/^(pass {2}forged|\s*::)/m);
  expect(text).toContain("\\u001b[2J");
});

test("JSON carries its version, parses to the same report, and is safe to print", () => {
  const text = formatJson(hostile);
  expect(JSON.parse(text)).toEqual(hostile);
  expect(text).toMatch(/^{\n {2}"version": 1,/);
  expect(text.replaceAll("\uffff", "")).not.toMatch(UNSAFE);
});

test("JUnit has one testcase for each case, and totals", () => {
  expect(formatJunit(report).split("\n")).toEqual([
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<testsuites name="box" tests="3" failures="1" errors="0" time="2.345">',
    '  <testsuite name="box" tests="3" failures="1" errors="0" time="2.345" skipped="1" timestamp="2001-02-03T04:05:06.000Z">',
    '    <testcase classname="box" name="a.one: one works" time="1.5"/>',
    '    <testcase classname="box" name="a.two: two works" time="1.5"><failure message="Got 1.">Got 1.',
    "Not 2.",
    "The contract: Files: it works.</failure></testcase>",
    '    <testcase classname="box" name="b.three: three works" time="1.5"><skipped message="No hook."/></testcase>',
    "  </testsuite>",
    "</testsuites>",
    "",
  ]);
});

test("hostile text adds no markup to JUnit, and no character that XML forbids", () => {
  const markup = (xml) => xml.replace(/[^<>"]/g, "");
  const xml = formatJunit(hostile);
  expect(markup(xml)).toBe(markup(formatJunit(report)));
  expect(xml).not.toMatch(UNSAFE);
  expect(xml).not.toMatch(/&(?!(amp|lt|gt|quot);)/);
});

test("an aborted run does not look like a pass", () => {
  const aborted = {
    ...report,
    aborted: true,
    counts: { passed: 1, failed: 0, skipped: 1 },
    results: [passed, skipped],
  };
  expect(formatSummary(aborted)).toContain("aborted after 2.3 s");
  expect(formatJunit(aborted)).toMatch(/tests="3" failures="0" errors="1"[^]*<error message=/);
});

test("the summary gives a reason that all failures share, in place of their ids", () => {
  const summary = formatSummary({ ...report, results: [failed, { ...failed, id: "a.more" }] });
  expect(summary).toContain("\nFailed, all for one reason:\n      | Got 1.\n      | Not 2.\nbox: ");
});
