import { damagedArchive, unsafeEntry } from "./errors.ts";
import type { Header } from "./header.ts";

/** Parses pax records (`LENGTH KEY=VALUE\n`) into overrides for the next entry's header. Unknown keys are ignored. */
export function decodePax(records: Buffer): Partial<Header> {
  const overrides: Partial<Header> = {};
  for (let start = 0; start < records.length; ) {
    const [lead, length, key] = /^(\d+) ([^=]+)=/.exec(records.toString("latin1", start, start + 512)) ?? [];
    const end = start + Number(length);
    if (!lead || end <= start + lead.length || records[end - 1] !== 0x0a) {
      throw damagedArchive("an extended header cannot be read");
    }
    const value = records.subarray(start + lead.length, end - 1);
    if ((key === "path" || key === "linkpath") && value.includes(0)) throw unsafeEntry(value.toString(), "holds a NUL");
    if (key === "path") overrides.name = value;
    if (key === "linkpath") overrides.target = value;
    if (key === "mtime") overrides.seconds = secondsOf(value.toString());
    if (key === "size") overrides.size = sizeOf(value.toString());
    start = end;
  }
  return overrides;
}

function secondsOf(text: string): number {
  if (!/^-?\d{1,20}(\.\d*)?$/.test(text)) throw damagedArchive("an extended header has an impossible time");
  return Number(text);
}

function sizeOf(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw damagedArchive("an extended header has an impossible size");
  return Number(text);
}
