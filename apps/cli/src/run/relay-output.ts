import type { RunningCommand } from "@execenv/core";
import type { Job } from "./with-lanes.ts";

/** Passes a command's output on, and gives its exit code. */
export async function relay(running: RunningCommand, print: Job["print"]): Promise<number> {
  for await (const event of running) {
    if (event.type === "stdout" || event.type === "stderr") await print(event.type, event.data);
    else if (event.type === "exit") return event.exitCode;
    else if (event.type === "error") throw event.error;
  }
  throw new Error("The command ended without an exit status.");
}
