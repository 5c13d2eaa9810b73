import { onAbort } from "@execenv/core/adapter";
import type { Channel } from "@execenv/posix";

const MAX_LINE_LENGTH = 2000;

/** Sends a script to an open shell, and returns the first line of output (or all of it, if the shell exits). */
export function askShell(shell: Channel, script: string, abortSignal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = "";
    const finish = (): void => {
      cancel();
      shell.stdout.off("readable", read).off("end", finish);
      resolve(text.slice(0, MAX_LINE_LENGTH).trim());
    };
    const read = (): void => {
      text += (shell.stdout.read() as Buffer | null)?.toString() ?? "";
      if (text.includes("\n") || text.length > MAX_LINE_LENGTH) finish();
    };
    const cancel = onAbort(abortSignal, () => reject(abortSignal.reason));
    shell.stdout.on("readable", read).on("end", finish);
    if (shell.stdout.readableEnded) finish();
    else shell.stdin.write(script);
  });
}
