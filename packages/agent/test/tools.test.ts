import {
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { guardEnv } from "@execenv/guard";
import { createHostEnv } from "@execenv/host";
import { Ajv } from "ajv";
import { describe, expect, onTestFinished, test } from "vitest";
import { createTools } from "../src/index.ts";

function setUp(files = {}, { policy, env: variables, ...options } = {}) {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "tools-")));
  const env = createHostEnv({ cwd, env: variables });
  onTestFinished(() => env.destroy().then(() => rmSync(cwd, { recursive: true, force: true })));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  const tools = createTools(policy ? guardEnv(env, policy) : env, options);
  const call = (name, input, more) => tools.find((tool) => tool.name === name).execute(input, more);
  const text = async (name, input) => {
    const result = await call(name, input);
    expect(result.isError, result.text).toBe(false);
    return result.text;
  };
  const failure = async (name, input, more) => {
    const result = await call(name, input, more);
    expect(result.isError, result.text).toBe(true);
    return result.text;
  };
  return {
    cwd,
    tools,
    text,
    failure,
    run: (command) => text("run", { command }),
    bytes: (name) => readFileSync(join(cwd, name)),
  };
}

test("the eight tools have sound schemas, and refuse what does not fit them in words that name it", async () => {
  const { tools, text, failure } = setUp();
  expect(tools.map(({ name }) => name)).toEqual(["run", "background", "read", "write", "edit", "list", "glob", "grep"]);
  for (const { inputSchema } of tools) expect(new Ajv().compile(inputSchema)({ zzz: 1 })).toBe(false);
  expect(await failure("run", { comand: "ls" })).toContain('Did you mean "command"?');
  expect(await failure("run", undefined)).toContain('"command" is required');
  expect(await failure("run", "ls")).toContain("must be an object");
  expect(await failure("read", { path: "a", offset: 0 })).toContain("at least 1");
  expect(await failure("background", { action: "poll" })).toContain('needs "id"');
  expect(await text("list", { path: null })).toBe("[The folder is empty]");
});

describe("run", () => {
  test("gives both streams in order, the command's own line numbers, and its exit code", async () => {
    const { run } = setUp();
    expect(await run("echo 'a'\necho b >&2\nno-such-program\nexit 3")).toMatch(
      /^a\nb\n.*line 3: no-such-program.*\n\[exit code 3\]$/,
    );
    expect(await run("cat <<'END'\nit's $x\nEND")).toBe("it's $x\n[exit code 0]");
    expect(await run("echo 'open")).toMatch(/unexpected EOF.*\[exit code 2\]/s);
  });

  test.each([
    "CHANGE",
    "CHANGE; exit 1",
    "CHANGE # a comment",
    "set -euo pipefail; CHANGE; false",
    "trap 'echo bye' EXIT; CHANGE",
    "exec >/dev/null 2>&1 9>&-; set -C; CHANGE",
  ])("carries cd and exports over from %j", async (command) => {
    const { cwd, run, text } = setUp({}, { env: { GONE: "1" } });
    await run("mkdir 'a b'; echo inside >'a b/f'");
    expect(await run(command.replace("CHANGE", `cd 'a b'; export A="x'\ny"; B=1; unset GONE`))).toContain(
      `now ${cwd}/a b]`,
    );
    expect(await text("read", { path: "f" })).toBe("1\tinside");
    expect(await run('echo "$PWD|$A|$B|${GONE-unset}"; cd - >/dev/null; pwd')).toContain(
      `${cwd}/a b|x'\ny||unset\n${cwd}\n`,
    );
  });

  test("shows nothing of its own workings, survives a broken PATH, and leaves no files", async () => {
    const { cwd, run } = setUp();
    await run("mkdir tmp; export TMPDIR=$PWD/tmp");
    expect(await run("env | grep -c ^_execenv")).toBe("0\n[exit code 1]");
    expect(await run("set -x; exit 4")).toMatch(/^\++ exit 4\n\[exit code 4\]$/);
    expect(await run("export PATH=/nowhere")).toBe("[exit code 0]");
    expect(await run("echo $PATH; export PATH=/usr/bin:/bin")).toBe("/nowhere\n[exit code 0]");
    expect(await run("export LOST=1; exec true")).toContain("was not kept");
    expect(readdirSync(join(cwd, "tmp"))).toEqual([]);
  });

  test.each([undefined, { commands: "allow", readOnly: true }])(
    "does not depend on the command's TMPDIR, with the policy %j",
    async (policy) => {
      const { run } = setUp({}, { policy });
      await run("export TMPDIR=/nowhere");
      await run("export A=$TMPDIR; unset TMPDIR");
      expect(await run("echo $A ${TMPDIR-unset}")).toBe("/nowhere unset\n[exit code 0]");
    },
  );

  test("bounds binary output as the text that it becomes", async () => {
    const output = await setUp({}, { maxOutputBytes: 1000 }).run(
      "head -c 9000 /dev/zero; head -c 9000 /dev/zero | tr '\\0' '\\377'",
    );
    expect(Buffer.byteLength(JSON.stringify(output))).toBeLessThan(1200);
  });

  test("lets commands that overlap keep each other's changes", async () => {
    const { run } = setUp();
    await Promise.all([
      run("until [ -e go ]; do sleep 0.01; done; export A=1"),
      run("export B=2; cd /").then(() => run("touch $OLDPWD/go")),
    ]);
    expect(await run("echo $A$B $PWD")).toBe("12 /\n[exit code 0]");
  });

  test("runs nothing in a folder that is gone, and goes back to the start", async () => {
    const { cwd, run, failure } = setUp();
    await run("mkdir d; cd d; rmdir ../d");
    expect(await failure("run", { command: "touch ran" })).toContain(`is gone, and is ${cwd} again`);
    await run("mkdir d; cd d; rmdir ../d");
    expect(await failure("list", {})).toContain("is gone");
    expect(await run("pwd; ls")).toBe(`${cwd}\n[exit code 0]`);
  });

  test("keeps the head and tail of long output, and says what was cut", async () => {
    const output = await setUp({}, { maxOutputBytes: 1000 }).run(
      "echo FIRST; head -c 5000000 /dev/zero | tr '\\0' x; echo LAST",
    );
    expect(output).toMatch(/^FIRST\nx{494}\n\[4999011 bytes were cut here.*\]\nx{495}LAST\n\[exit code 0\]$/);
  });

  test("is ended by a timeout or an abort, with its output so far", async () => {
    const { failure } = setUp();
    expect(await failure("run", { command: "echo up; sleep 60", timeoutSeconds: 1 })).toMatch(/^up\n.*\[timeout: /s);
    expect(await failure("run", { command: "sleep 60" }, { abortSignal: AbortSignal.timeout(100) })).toContain(
      "aborted",
    );
  });
});

describe("jobs", () => {
  const WAIT = "echo one; until [ -e go ]; do sleep 0.01; done; echo two >&2; exit 5";

  test("a slow run becomes one, runs once, and is no longer bound by its call's signal", async () => {
    const { cwd, tools, text } = setUp({}, { backgroundAfterMs: 1500 });
    const abort = new AbortController();
    expect((await tools[0].execute({ command: WAIT }, { abortSignal: abort.signal })).text).toMatch(
      /^one\n\[Still running, now as job-1\./,
    );
    abort.abort();
    expect(await text("background", { action: "poll", id: "job-1", waitSeconds: 0.1 })).toBe("[job-1: still running]");
    writeFileSync(join(cwd, "go"), "");
    expect(await text("background", { action: "poll", id: "job-1", waitSeconds: 30 })).toBe(
      "two\n[job-1: exit code 5]",
    );
  });

  test("end if their start is cancelled", async () => {
    const { text, failure } = setUp();
    const abort = new AbortController();
    const starting = failure(
      "background",
      { action: "start", command: "sleep 60", waitSeconds: 30 },
      { abortSignal: abort.signal },
    );
    await expect.poll(() => text("background", { action: "list" }), { timeout: 20_000 }).toContain("job-1");
    abort.abort();
    await starting;
    expect(await text("background", { action: "list" })).toContain("job-1: ended");
  });

  test("start where run is, can be listed and killed, and lose no output to an aborted poll", async () => {
    const { run, text, failure } = setUp();
    await run("mkdir d; cd d; export A=1");
    await text("background", { action: "start", command: `echo $A; ${WAIT}` }).then(async (first) => {
      await failure(
        "background",
        { action: "poll", id: "job-1", waitSeconds: 30 },
        { abortSignal: AbortSignal.timeout(200) },
      );
      await run("touch go");
      const rest = await text("background", { action: "poll", id: "job-1", waitSeconds: 30 });
      expect(first.replace("[job-1: still running]", "") + rest).toBe("1\none\ntwo\n[job-1: exit code 5]");
    });
    await text("background", { action: "start", command: "sleep 60" });
    expect(await text("background", { action: "list" })).toMatch(/^job-2: still running: "sleep 60"\njob-1: ended: /);
    expect(await text("background", { action: "kill", id: "job-2" })).toBe("[job-2: exit code 143]");
    expect(await failure("background", { action: "kill", id: "job-3" })).toContain('Job "job-3" not found');
  });
});

describe("read", () => {
  test("numbers lines, pages, and says what it has left out", async () => {
    const files = {
      crlf: "\ufeffa\r\n\r\nc",
      empty: "",
      binary: "a\0",
      long: `${"é".repeat(1_000_000)}\nnext\n`,
      many: "line\n".repeat(1000),
    };
    const { text, failure } = setUp(files, { maxOutputBytes: 1000 });
    expect(await text("read", { path: "crlf" })).toBe("1\ta\n2\t\n3\tc");
    expect(await text("read", { path: "crlf", offset: 2, limit: 1 })).toBe(
      "2\t\n[There is more. Read on with offset 3]",
    );
    expect(await text("read", { path: "crlf", offset: 9 })).toBe("[The file ends at line 3]");
    expect(await text("read", { path: "empty" })).toBe("[The file is empty]");
    expect(await text("read", { path: "long" })).toBe(
      `1\t${"é".repeat(300)} [999700 more characters were cut]\n2\tnext`,
    );
    expect(await text("read", { path: "many" })).toMatch(/\n123\tline\n\[There is more. Read on with offset 124\]$/);
    expect(await failure("read", { path: "binary" })).toContain("binary");
    expect(await failure("read", { path: "." })).toContain("[is_directory]");
  });
});

describe("edit", () => {
  const latin1 = (text) => Buffer.from(text, "latin1");

  test.each([
    ["a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\nc\r\n"],
    ["a\r\nb\nc\r\nd", "a\nb\nc\nd", "A\nb\nc\nD", "A\r\nb\nc\r\nD"],
    ["a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["a\r\nb\r\n", "\nb", "", "a\r\n"],
    ["a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"],
    ["\xef\xbb\xbf\xff a \xfe", "a", "$&é", "\xef\xbb\xbf\xff $&\xc3\xa9 \xfe"],
  ])("of %j, from %j to %j, gives %j", async (before, oldText, newText, after) => {
    const { text, bytes } = setUp({ f: latin1(before) });
    await text("edit", { path: "f", oldText, newText });
    expect(bytes("f")).toEqual(latin1(after));
  });

  test("refuses a text that is missing, empty or there twice, unless all are meant", async () => {
    const { text, failure, bytes } = setUp({ f: "x\naaa\nx\n" });
    expect(await failure("edit", { path: "f", oldText: "y", newText: "" })).toContain("edit.no_match");
    expect(await failure("edit", { path: "f", oldText: "", newText: "y" })).toContain("empty");
    expect(await failure("edit", { path: "f", oldText: "x", newText: "y" })).toContain("2 times, first on lines 1, 3");
    expect(await failure("edit", { path: "f", oldText: "aa", newText: "b" })).toContain("edit.ambiguous");
    expect(await text("edit", { path: "f", oldText: "x", newText: "xx", replaceAll: true })).toBe(
      "Made 2 replacements in f.",
    );
    expect(String(bytes("f"))).toBe("xx\naaa\nxx\n");
  });

  test("loses none of many at once, by whatever path, and keeps the mode", async () => {
    const numbers = Array.from({ length: 30 }, (_, index) => index);
    const { cwd, run, text, bytes } = setUp({ f: numbers.map((number) => `<${number}>`).join("") });
    symlinkSync("f", join(cwd, "link"));
    await run("chmod 751 f");
    const paths = ["f", "link", `${cwd}/./f`];
    await Promise.all(
      numbers.map((number) => text("edit", { path: paths[number % 3], oldText: `<${number}>`, newText: `${number},` })),
    );
    expect([String(bytes("f")), statSync(join(cwd, "f")).mode & 0o777]).toEqual([`${numbers.join()},`, 0o751]);
  });
});

test("list, glob and grep give names that cannot forge a line, and that the other tools take back", async () => {
  const { run, text } = setUp({ "a\n[x]\u2028.ts": "hit", ".gitignore": "out/" });
  await text("write", { path: "src/b.ts", content: "1\nhit\nhit\n4\n5\n" });
  await run("mkdir .git out; echo hit >out/c.ts; ln -s src l");
  const odd = '"a\\n[x]\\u2028.ts"';
  expect(await text("list", {})).toBe(`.git/\n.gitignore\t4 bytes\n${odd}\t3 bytes\nl\tlink\nout/\nsrc/`);
  expect(await text("glob", { pattern: "**/*.ts" })).toBe(`${odd}\nsrc/b.ts`);
  expect(await text("glob", { pattern: "*.ts", path: "out", includeIgnored: true })).toBe("out/c.ts");
  expect(await text("grep", { pattern: "HIT", ignoreCase: true, context: 1 })).toBe(
    `${odd}:1:hit\nsrc/b.ts-1-1\nsrc/b.ts:2:hit\nsrc/b.ts:3:hit\nsrc/b.ts-4-4`,
  );
  expect(await text("grep", { pattern: "miss" })).toBe("[No matches]");
  expect(await text("read", { path: JSON.parse(odd) })).toBe("1\thit");
});

test("grep shows the match in a long line, wherever it is", async () => {
  const places = [0, 294, 295, 1018, 1021, 1024, 5000];
  const lines = [...places.map((at) => `${"x".repeat(at)}needle${"😀".repeat(400)}`), `${"😀".repeat(999)}xneedle`];
  for (const [index, line] of lines.entries()) {
    const answer = await setUp({ f: line }).text("grep", { pattern: "ne+dle" });
    const [, shown, column = "1"] = /^f:1:(.*) \[the line was cut(?:, and is shown from column (\d+))?\]$/.exec(answer);
    expect([shown.includes("needle"), shown.length <= 300, /\p{Cs}/u.test(shown)]).toEqual([true, true, false]);
    expect([line.startsWith(shown, Number(column) - 1), column === "1"]).toEqual([true, index < 2]);
  }
});

test("long lists and searches are bounded, and say so", async () => {
  const { run, text } = setUp({}, { maxOutputBytes: 1000 });
  await run("seq 300 | xargs touch; seq 5000 >numbers");
  for (const [name, input] of [
    ["list", {}],
    ["glob", { pattern: "*" }],
    ["grep", { pattern: "." }],
  ]) {
    const answer = await text(name, input);
    expect([answer.length < 1200, answer]).toEqual([true, expect.stringMatching(/\[\d+ more \w+ were cut/)]);
  }
});

test("a policy binds every tool", async () => {
  const { text, failure } = setUp(
    { ".env": "secret", open: "secret" },
    { policy: { commands: "deny", roots: ["."], deny: ["**/.env"] } },
  );
  for (const [name, input] of [
    ["run", { command: "cat .env" }],
    ["background", { action: "start", command: "cat .env" }],
    ["read", { path: ".env" }],
    ["write", { path: "../f", content: "" }],
    ["edit", { path: ".env", oldText: "s", newText: "" }],
    ["list", { path: "/" }],
  ]) {
    expect(await failure(name, input)).toContain("policy_denied");
  }
  expect(await text("grep", { pattern: "secret" })).toBe("open:1:secret");
});

test("a call does not wait for ever for an env that is starting", async () => {
  const [run] = createTools(() => new Promise(() => {}), { backgroundAfterMs: 20 });
  expect(await run.execute({ command: "true" })).toEqual({
    isError: true,
    text: expect.stringContaining("nothing was done"),
  });
});
