export const KIB = 1024;
export const MIB = 1024 * KIB;

/** All 256 byte values, followed by CR LF LF, which a faulty adapter might convert or trim. */
export const ALL_BYTES: Buffer = Buffer.from([...Array(256).keys(), 13, 10, 10]);

/** Strings that a shell would split, expand or trim if they were not quoted correctly. */
export const TRICKY_TEXTS: readonly string[] = [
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

/** Invalid UTF-8 (raw bytes are lone surrogates): stray lead and continuation bytes, and shells' internal escapes. */
export const INVALID_UTF8 = "a\udcff\udc80é\udc81\udc88\u0001\u007f\udcc3z";
