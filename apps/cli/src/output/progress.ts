import { writeSync } from "node:fs";
import { isatty } from "node:tty";

/** Progress is shown only for work that takes longer than this. */
const DELAY_MS = 400;
const FRAME_MS = 100;
const SPINNER = "|/-\\";
const ERASE_LINE = "\r\x1b[K";

let current: { text: string } | undefined;
let isShown = false;

/** Shows a spinner with `text` on stderr while `work` runs, if stderr is a terminal. */
export async function withProgress<T>(text: string, work: () => Promise<T>): Promise<T> {
  if (!isatty(2) || process.env.TERM === "dumb") return work();
  const [outer, start] = [current, performance.now()];
  const task = { text };
  current = task;
  const timer = setInterval(() => current === task && draw(task.text, performance.now() - start), FRAME_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    current = outer;
    clearProgress();
  }
}

/** Replaces the text beside the spinner. */
export function reportProgress(text: string): void {
  if (current) current.text = text;
}

export function clearProgress(): void {
  if (isShown) writeToTerminal(ERASE_LINE);
  isShown = false;
}

function draw(text: string, elapsedMs: number): void {
  if (elapsedMs < DELAY_MS) return;
  const line = `${SPINNER[Math.floor(elapsedMs / FRAME_MS) % SPINNER.length]} ${Math.floor(elapsedMs / 1000)}s ${text}`;
  // Print only ASCII, at one column a character, and truncate it: a line that wraps could not be erased.
  writeToTerminal(ERASE_LINE + line.replace(/[^ -~]/g, "?").slice(0, (process.stderr.columns || 80) - 1));
  isShown = true;
}

function writeToTerminal(text: string): void {
  try {
    writeSync(2, text);
  } catch {
    // The terminal has been closed. Progress is optional, so ignore that.
  }
}
