import { Interruption } from "./exit.ts";

/** Resolves once the system has the bytes, which gives back-pressure and leaves nothing to lose at exit. */
export function write(stream: "stdout" | "stderr", data: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => {
    process[stream].write(data, (error?: NodeJS.ErrnoException | null) => {
      if (!error) resolve();
      else if (error.code === "EPIPE" || error.code === "ECONNRESET") reject(new Interruption("SIGPIPE"));
      else reject(new Error(`Cannot write to ${stream}: ${error.message}`));
    });
  });
}

/** Says something of our own, in one line on stderr. If stderr is gone, there is nobody to tell. */
export async function complain(message: string): Promise<void> {
  const { printable } = await import("@execenv/core/adapter");
  await write("stderr", `execenv: ${printable(message)}\n`).catch(() => {});
}
