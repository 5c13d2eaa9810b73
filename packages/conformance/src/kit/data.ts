export const KIB = 1024;
export const MIB = 1024 * KIB;

/** Every byte, and then the line ends that a careless adapter converts or trims. */
export const ALL_BYTES: Buffer = Buffer.from([...Array(256).keys(), 13, 10, 10]);

/** Strings that a shell line breaks on, expands or trims unless they are passed with care. */
export const HOSTILE_TEXTS: readonly string[] = [
  "it's a.txt",
  'say "hi"',
  "-n",
  "--",
  "$HOME",
  "$(echo x)",
  "`echo x`",
  "[id].tsx",
  "*",
  "{a,b}",
  "a;b&c|d>e",
  "a\nb",
  "newline\n",
  " start",
  "end ",
  "tab\tcr\r",
  "back\\slash\\n\\",
  "%s%n",
  "x!y#z",
  "a=b",
  "a -> b",
  "a\u202fb",
  "e\u0301",
  "\u{1f600}",
];

/** Not UTF-8: a stray lead, a stray continuation, and the bytes that shells use as marks inside. */
export const RAW_TEXT = "a\udcff\udc80é\udc81\udc88\u0001\u007f\udcc3z";
