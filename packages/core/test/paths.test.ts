import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { pathRules, walkSymlinkChain } from "../src/index.ts";
import { decodeName, encodeName, sortByPath } from "../src/paths/names.ts";

const posix = pathRules("posix");
const win32 = pathRules("win32");

describe("path rules", () => {
  test("nothing is folded, and on POSIX a backslash and a drive are plain characters", () => {
    expect(posix.anchor("/w", "a/../b//")).toBe("/w/a/../b//");
    expect(posix.anchor("/", "C:\\x")).toBe("/C:\\x");
    expect([posix.parent("/w/a\\b//"), posix.name("/w/a\\b//")]).toEqual(["/w", "a\\b"]);
    expect([posix.parent("/"), posix.name("//"), posix.trim("///")]).toEqual(["/", "", "/"]);
  });

  test("on Windows a path is anchored at the folder, or at its drive or share", () => {
    expect(win32.anchor("C:\\ws", "a/b")).toBe("C:\\ws\\a/b");
    expect(win32.anchor("C:\\ws", "\\x")).toBe("C:\\x");
    expect(win32.anchor("\\\\srv\\share\\ws", "\\x")).toBe("\\\\srv\\share\\x");
    expect(win32.anchor("C:\\ws", "d:/x")).toBe("d:/x");
    expect(win32.parent("C:\\ws")).toBe("C:\\");
  });

  test.each([
    [win32, "C:\\ws", "c:\\ws\\f", true],
    [win32, "C:\\ws", "C:/ws/f", true],
    [win32, "C:\\ws", "\\\\?\\C:\\WS\\f", true],
    [win32, "\\\\srv\\share\\ws", "//SRV/share/ws/sub/f", true],
    [win32, "C:\\ws", "C:\\ws2\\f", false],
    [win32, "C:\\ws", "D:\\ws\\f", false],
    [win32, "C:\\ws", "C:\\ws\\..\\f", false],
    [posix, "/ws/", "/ws", true],
    [posix, "/ws", "/WS/f", false],
    [posix, "/ws", "/ws2/f", false],
    [posix, "/ws", "/ws/../f", false],
  ])("containment %#: %s", (rules, folder, path, contained) => {
    expect(rules.contains(folder, path)).toBe(contained);
  });
});

describe("names", () => {
  test("every sequence of bytes round-trips", () => {
    const piece = fc.oneof(
      fc.uint8Array(),
      fc.string({ unit: "binary" }).map((text) => Buffer.from(text)),
    );
    const bytes = fc.array(piece).map((pieces) => Buffer.concat(pieces));
    fc.assert(
      fc.property(bytes, (name) => encodeName(decodeName(name)).equals(name)),
      { seed: 1, numRuns: 500 },
    );
  });

  test("only the bytes that are not UTF-8 are escaped", () => {
    expect(decodeName(Buffer.from([0xc3, 0xa9, 0xff, 0xed, 0xb2, 0x80]))).toBe("é\udcff\udced\udcb2\udc80");
    expect(encodeName("📀")).toEqual(Buffer.from("📀"));
  });

  test("listings are in the order of bytes, not of UTF-16", () => {
    const paths = ["B", "a", "\udc80", "\uffff", "😀", "\udcff"];
    expect(sortByPath(paths.toReversed().map((path) => ({ path }))).map(({ path }) => path)).toEqual(paths);
  });
});

describe("walkSymlinkChain", () => {
  const over = (links) => (path) => (path in links ? { target: links[path] } : "end");
  const line = (length) => Object.fromEntries(Array.from({ length }, (_, index) => [`/${index}`, `${index + 1}`]));

  test("a relative target is anchored and not folded", async () => {
    const links = { "/w/a": "sub/../b", "/w/sub/../b": "/etc/x" };
    expect(await walkSymlinkChain("/w/a/", over(links))).toEqual({ hops: ["/w/sub/../b", "/etc/x"], end: "complete" });
  });

  test("a spelling seen before, the start included, is not added", async () => {
    expect(await walkSymlinkChain("/a", over({ "/a": "b", "/b": "a" }))).toEqual({ hops: ["/b"], end: "cycle" });
  });

  test("64 hops are complete, and a 65th is the limit", async () => {
    expect(await walkSymlinkChain("/0", over(line(64)))).toMatchObject({ hops: { length: 64 }, end: "complete" });
    expect(await walkSymlinkChain("/0", over(line(65)))).toMatchObject({ hops: { length: 64 }, end: "limit" });
  });

  test("a hop to a Windows share is recorded and never probed", async () => {
    const probed = [];
    const probe = (path) => probed.push(path) && { target: "\\\\srv\\share\\x" };
    expect(await walkSymlinkChain("C:\\a", probe, "win32")).toEqual({ hops: ["\\\\srv\\share\\x"], end: "unc" });
    expect(probed).toEqual(["C:\\a"]);
  });

  test("a probe that fails is no verdict", async () => {
    await expect(walkSymlinkChain("/a", () => Promise.reject(new Error("lost")))).rejects.toThrow("lost");
  });
});
