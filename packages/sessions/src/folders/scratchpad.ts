import { type ExecutionEnv, unwrap } from "@execenv/core";
import { failure, show } from "@execenv/core/adapter";

const BASE = "/tmp/scratchpad";

/** Makes both folders. It prints the user, whether the scratchpad is new, and each folder as `ls` sees it. */
const MAKE = `id -u
[ -d "$1" ] || mkdir -m 1777 "$1"
if [ ! -L "$1" ] && mkdir -m 700 "$2"; then echo new; else echo old; fi
ls -ldn "$1" && ls -ldn "$2"`;

interface Scratchpad {
  path: string;
  /** Whether it is known to be empty. */
  isNew: boolean;
}

/** A scratchpad among the env's temporary files, which are private and go with it. */
export async function makeLocalScratchpad(
  env: ExecutionEnv,
  sessionId: string,
  abortSignal: AbortSignal,
): Promise<string> {
  const path = `${unwrap(await env.createTempDir("scratchpad-", abortSignal))}/${sessionId}`;
  unwrap(await env.createDir(path, { abortSignal }));
  unwrap(await env.setMode(path, 0o700, abortSignal));
  return path;
}

/** The scratchpad in `/tmp`, where any user may have been first. */
export async function makeScratchpad(
  env: ExecutionEnv,
  sessionId: string,
  abortSignal: AbortSignal,
): Promise<Scratchpad> {
  const path = `${BASE}/${sessionId}`;
  const options = { cwd: "/", env: { LC_ALL: "C" }, abortSignal };
  const { stdout, stderr } = unwrap(await env.exec(["sh", "-c", MAKE, "sh", BASE, path], options));
  const [user = "", age, ...lines] = stdout.split("\n");
  const [base, pad] = lines.map((line) => /^(?<mode>\S{10})\S* +\d+ +(?<owner>\d+) /.exec(line)?.groups);
  const refuse = (place: string, problem: string, remedy: string): Error =>
    failure("scratchpad.refused", `${show(place)} ${problem}. ${remedy}, or set "scratchpad: false" on the lane.`);
  const unmade = (place: string): Error =>
    refuse(place, `cannot be made (${stderr.trim().split("\n")[0]?.slice(0, 200)})`, "Let this user write there");

  if (!base?.mode) throw unmade(BASE);
  // Whoever can rename what is in it could put a folder of their own in the scratchpad's place.
  const isOpen = /^.{5}w|^.{8}w/.test(base.mode) && !/t$/i.test(base.mode);
  const baseProblem = problemOf(base, [user, "0"]) ?? (isOpen ? "lets others replace what is in it" : undefined);
  if (baseProblem) throw refuse(BASE, baseProblem, "Have root make it a folder of its own, with mode 1777");
  if (!pad?.mode) throw unmade(path);
  const problem = problemOf(pad, [user]);
  if (problem) throw refuse(path, problem, "Remove it, use another session id");
  if (pad.mode !== "drwx------") unwrap(await env.setMode(path, 0o700, abortSignal));
  return { path, isNew: age === "new" };
}

function problemOf({ mode = "", owner = "" }: Record<string, string>, owners: readonly string[]): string | undefined {
  if (!mode.startsWith("d")) return mode.startsWith("l") ? "is a link" : "is not a folder";
  return owners.includes(owner) ? undefined : `belongs to another user (uid ${owner})`;
}
