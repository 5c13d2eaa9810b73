import { readFileSync } from "node:fs";

/** The arguments, byte for byte. Node replaces invalid UTF-8 with U+FFFD, so on Linux such bytes come from /proc. */
export async function commandLineArguments(): Promise<string[]> {
  const decoded = process.argv.slice(2);
  if (!decoded.some((argument) => argument.includes("\ufffd"))) return decoded;
  const { decodeName } = await import("@execenv/core/adapter");
  const raw = rawCommandLine().slice(-decoded.length);
  const isSameArguments = decoded.every((argument, index) => argument === raw[index]?.toString());
  return isSameArguments ? raw.map(decodeName) : decoded;
}

function rawCommandLine(): Buffer[] {
  try {
    const parts = readFileSync("/proc/self/cmdline", "latin1").split("\0").slice(0, -1);
    return parts.map((part) => Buffer.from(part, "latin1"));
  } catch {
    return [];
  }
}
