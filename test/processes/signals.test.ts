import { describe, expect, test } from "vitest";
import { inNamespace, LOCAL_ENVS, runClient } from "./client.ts";

// Each client runs in a PID namespace of its own, so a kill that goes wrong reaches nothing else.

/** They block the event loop, so the env hears of nothing meanwhile. ns_last_pid belongs to the namespace. */
const STRANGERS = `
  const sh = (text) => execSync(text, { encoding: "utf8", timeout: 20000 }).trim();
  const isAlive = (pid) => /^State:.[RSD].*^ShdPnd:.0+$/ms.test(sh("cat /proc/" + pid + "/status 2>/dev/null || :"));
  const awaitEnd = (pid) => sh("while kill -0 " + pid + " 2>/dev/null || kill -0 -" + pid + " 2>/dev/null; do sleep 0.02; done; sleep 0.02");
  /** Starts shell text as the leader of a session with that pid, or a later one if a shell of the env is quicker. */
  const startAs = (pid, text) =>
    sh("echo " + (pid - 1) + " >/proc/sys/kernel/ns_last_pid; setsid sh -c '" + text + "' 2>/dev/null &").split(" ").map(Number);
  function strangerAs(pid, text = "echo $$ $$; exec sleep 60 >/dev/null") {
    awaitEnd(pid);
    for (let tries = 0; tries < 20; tries++) {
      const [leader, stranger] = startAs(pid, text);
      if (leader === pid) return stranger;
    }
    throw new Error("no process got the pid " + pid);
  }`;

const WITHOUT_MARKERS = 'prlimit --locks=1000:1000 "$@"';

describe.each(Object.entries(LOCAL_ENVS))("on %s", (_name, createEnv) => {
  test("an abort and destroy spare the process that has taken a command's pid", async (context) => {
    const body = `${STRANGERS}
      const env = ${createEnv};
      const stop = new AbortController();
      let stranger;
      const onStdout = (pid) => ((stranger = strangerAs(Number(pid))), stop.abort());
      await env.exec("sleep 0.1; setsid sleep 60 & echo $$", { abortSignal: stop.signal, onStdout });
      await env.destroy();
      return isAlive(stranger);`;
    expect(await runClient(inNamespace(context), body)).toBe(true);
  });

  test("a timeout ends its command, and signals no pid that it read in another namespace's /proc", async (context) => {
    // There, every pid up to 120 is the parent of the next, and the last is that of 999.
    const nest = `nest() {
      if [ $((left -= 1)) != 0 ]; then (nest "$@"); exit; fi
      echo 998 >/proc/sys/kernel/ns_last_pid; unshare --pid --fork sh -c '"$@"; exit' sh "$@"; exit; }`;
    const body = `
      fs.writeFileSync("/proc/sys/kernel/ns_last_pid", "998");
      const bystander = spawn("sleep", ["60"], { stdio: "ignore" });
      fs.writeFileSync("/proc/sys/kernel/ns_last_pid", "1");
      const env = ${createEnv};
      const { error } = await env.exec("echo $$; exec sleep 60", { timeoutMs: 500 });
      const { exitCode } = unwrap(await env.exec("kill -0 " + error.partial.stdout));
      const { outputOpen } = unwrap(await env.exec("sleep 60 &"));
      await env.destroy();
      return [error.code, exitCode, outputOpen, bystander.signalCode];`;
    const wrapper = inNamespace(context, `${nest}; left=120; nest "$@"`);
    expect(await runClient(wrapper, body)).toEqual(["timeout", 1, true, null]);
  });
});

test("the engine does not mistake a process with the same pid for a background command's keeper", async (context) => {
  const body = `${STRANGERS}
    const env = ${LOCAL_ENVS["the engine"]};
    const temp = unwrap(await env.createTempDir()) + "/..";
    const id = unwrap(await env.startBackground("exec sleep 60"));
    const note = fs.readdirSync(temp + "/" + id).find((name) => name.startsWith("pids."));
    const keeper = Number.parseInt(note.split(".")[2]);
    process.kill(-keeper, "SIGKILL");
    const stranger = strangerAs(keeper);
    await env.disposeBackgroundShells();
    const left = unwrap(await env.listBackground());
    await env.destroy();
    return [isAlive(stranger), left];`;
  expect(await runClient(inNamespace(context), body)).toEqual([true, []]);
});

test("without markers, the engine spares a daemon whose group has the id of an earlier command's", async (context) => {
  const body = `${STRANGERS}
    const env = ${LOCAL_ENVS["the engine"]};
    const leader = Number(unwrap(await env.exec("sleep 0.5 >/dev/null 2>&1 & echo $$")).stdout);
    await env.exists("/");
    const daemon = strangerAs(leader, "sleep 60 >/dev/null & echo $$ $!");
    while (fs.existsSync("/proc/" + leader)) await sleep(10);
    await env.destroy();
    return isAlive(daemon);`;
  expect(await runClient(inNamespace(context, WITHOUT_MARKERS), body)).toBe(true);
});

test("without markers, the host's watchdog spares the process that took a group's id while its client stalled", async (context) => {
  const body = `${STRANGERS}
    const env = createHostEnv();
    const temp = unwrap(await env.createTempDir());
    const leader = Number(unwrap(await env.exec("sleep 0.3 >/dev/null 2>&1 & echo $$")).stdout);
    return strangerAs(leader) + " " + temp;`;
  // The watchdog removes the temporary folder after its kills.
  const look =
    'read -r pid temp; while [ -e "$temp" ]; do sleep 0.05; done; [ -e "/proc/$pid/fd/0" ] && echo true || echo false';
  const wrapper = inNamespace(context, `${WITHOUT_MARKERS} | tr -d '"' | { ${look}; }`);
  expect(await runClient(wrapper, body)).toBe(true);
});
