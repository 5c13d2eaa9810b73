import { ok, pathRules, unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { checkPath } from "../src/index.ts";
import { overriding, setUp } from "./fixtures.ts";

const SHARE = "\\\\server\\share\\";

/** A Windows target without links, on which every path exists and `Z:` is mapped to a share. */
function onWindows(policy, asked = []) {
  const real = (path) =>
    path.replaceAll("/", "\\").replace(/\\\.$/, "").replace(/^z:\\/i, SHARE).replace("SECRET~1", "secret-files");
  const windows = overriding({
    cwd: "C:\\ws",
    homeDir: undefined,
    target: { os: "win32", pathStyle: "win32", shell: "cmd" },
    supports: () => true,
    absolutePath: async (path) => ok(pathRules("win32").anchor("C:\\ws", path)),
    canonicalPath: async (path) => ok(real(asked[asked.push(path) - 1])),
    canonicalChain: async (path) => ok({ hops: [], end: asked.push(path) && "complete" }),
  });
  const { env } = setUp({}, policy, windows);
  return (...paths) => Promise.all(paths.map(async (path) => unwrap(await checkPath(env, path)).reason ?? "allowed"));
}

test("a root holds its files in any case, with either separator, on a share and on a mapped drive", async () => {
  const verdicts = onWindows({ roots: ["C:\\ws", `${SHARE}team`, "Z:\\mapped"] });
  const inside = [
    "c:\\ws\\f",
    "C:/ws/f",
    "C:\\WS\\d\\..\\f",
    "\\\\?\\C:\\ws\\f",
    `${SHARE}team\\d\\f`,
    "Z:\\mapped\\d\\f",
  ];
  expect(await verdicts(...inside)).toEqual(inside.map(() => "allowed"));
  const outside = ["C:\\ws2\\f", "C:\\ws\\..\\f", "D:\\ws\\f", `${SHARE}team2\\f`];
  expect(await verdicts(...outside)).toEqual(outside.map(() => "outside_roots"));
});

test("a rule covers the other names that Windows has for a file", async () => {
  const verdicts = onWindows({ deny: ["**/.env", "C:\\ws\\secret-files\\*.key"] });
  const names = [".ENV", ".env.", ".env ", ".env::$DATA", "c:/ws/secret-files/a.key", "SECRET~1\\a.key"];
  expect(await verdicts(...names)).toEqual(names.map(() => "denied"));
});

test("a share outside the roots is not asked about", async () => {
  const asked = [];
  expect(await onWindows({ roots: ["C:\\ws"] }, asked)("\\\\other\\share\\f")).toEqual(["outside_roots"]);
  expect(asked.filter((path) => path.includes("other"))).toEqual([]);
});
