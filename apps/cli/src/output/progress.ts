import { writeSync } from "node:fs";
import { isatty } from "node:tty";

/** Work that is over sooner shows nothing. */
const DELAY_MS = 400;
const FRAME_MS = 100;
const SPINNER = "|/-\\";
const ERASE_LINE = "\r\x1b[K";

let current: { text: string } | undefined;
let isShown = false;

/** Keeps a line on stderr while `work` runs, if that is a terminal. */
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

/** Changes what the line says. */
export function reportProgress(text: string): void {
  if (current) current.text = text;
}

export function clearProgress(): void {
  if (isShown) show(ERASE_LINE);
  isShown = false;
}

function draw(text: string, elapsedMs: number): void {
  if (elapsedMs < DELAY_MS) return;
  const line = `${SPINNER[Math.floor(elapsedMs / FRAME_MS) % SPINNER.length]} ${Math.floor(elapsedMs / 1000)}s ${text}`;
  // In ASCII, nothing acts on the terminal and each character has one column. A line that wraps could not be erased.
  show(ERASE_LINE + line.replace(/[^ -~]/g, "?").slice(0, (process.stderr.columns || 80) - 1));
  isShown = true;
}

function show(text: string): void {
  try {
    writeSync(2, text);
  } catch {
    // A terminal that has gone needs no progress.
  }
}
