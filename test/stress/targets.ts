import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, readlinkSync, rmdirSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { createAdbEnv } from "@execenv/adb";
import { createDeviceEnv } from "@execenv/device";
import { restartDaemon, startAdb, startDevice, startSshd } from "@execenv/lab";
import { createSshEnv } from "@execenv/ssh";
import { createLaneEnv } from "../conformance/lanes.ts";

const sandbox = (lane) => async (_own, options) => ({
  env: createLaneEnv(lane, options),
  restart: (daemon) => restartDaemon(lane, daemon),
});

/** Each gives an env on a target that nothing else uses. `own` takes a server that must be stopped. */
export const TARGETS = {
  async ssh(own, options) {
    const sshd = own(await startSshd());
    const env = createSshEnv({ host: "lab", configFile: sshd.configFile, cwd: sshd.cwd, ...options });
    async function restart(_daemon, target) {
      const sessions = target.pids().filter((pid) => commandOf(pid).startsWith("sshd: lab"));
      await sshd.restart();
      killAll(sessions);
    }
    return { env, restart };
  },
  docker: sandbox("docker"),
  "docker-busybox": sandbox("docker-busybox"),
  k8s: sandbox("k8s"),
  e2b: sandbox("e2b"),
  async adb(own, options) {
    const adb = own(await startAdb());
    const env = createAdbEnv({ server: adb.server, serial: adb.devices[0].serial, ...options });
    return { env, restart: () => adb.restart() };
  },
  async device(own, options) {
    const device = own(await startDevice());
    const restart = (program) => device.restart(program);
    return { env: createDeviceEnv({ ...device.options, ...options }), restart, isOurs: isExecutorsHelper };
  },
};

const proc = (pid, file) => readFileSync(`/proc/${pid}/${file}`, "utf8");
const pidsCgroup = (pid) => `/sys/fs/cgroup/pids${/^\d+:pids:(.*)$/m.exec(proc(pid, "cgroup"))[1]}`;

/** Runs a step that reads or signals a process, and ignores the error if the process has just exited. */
function attempt(step) {
  try {
    return step();
  } catch (error) {
    if (!["ENOENT", "ESRCH"].includes(error.code)) throw error;
  }
}

const everyPid = () => readdirSync("/proc").map(Number).filter(Boolean);
const commandOf = (pid) => attempt(() => proc(pid, "cmdline").replaceAll("\0", " ")) ?? "";

/** The engine's shells and its commands carry a mark, and pass it on. */
const isMarked = (pid) => /^Max file locks +\d/m.test(proc(pid, "limits"));
/** The device's owner runs nothing but the executor. */
export const isExecutorsHelper = (pid) =>
  /^Uid:\t54321\t/m.test(proc(pid, "status")) && !commandOf(pid).includes("execenv.js");

export const processesWith = (text) =>
  everyPid()
    .map(commandOf)
    .filter((line) => line.includes(text));

export function killAll(pids) {
  for (const pid of pids) attempt(() => process.kill(pid, "SIGKILL"));
}

/** The processes of a target as this machine sees them, by the name of its PID namespace. */
export function seenFromOutside(namespace, isOurs = isMarked) {
  assert.match(namespace, /^pid:\[\d+]$/);
  assert.notEqual(namespace, readlinkSync("/proc/self/ns/pid"));
  function isInside(pid) {
    try {
      return readlinkSync(`/proc/${pid}/ns/pid`) === namespace && !/^State:\tZ/m.test(proc(pid, "status"));
    } catch {
      return false;
    }
  }
  const pids = () => everyPid().filter(isInside);
  return {
    pids,
    describe: commandOf,
    /** The pids of the processes that the env has started. */
    ours: () => pids().filter((pid) => attempt(() => isOurs(pid))),
    /** Limits the target to `more` processes above its current count. Returns a function that lifts the limit. */
    limit(more) {
      const [outer, inherited] = [pidsCgroup("self"), pidsCgroup(pids()[0])];
      // A container has a cgroup to itself. That of a box may also hold a server and other sandboxes.
      const isShared = inherited === outer || basename(inherited).startsWith("execenv-lab-");
      const cgroup = isShared ? `${inherited}/execenv-lab-${namespace.replace(/\D/g, "")}` : inherited;
      const move = (to, some) => some.map((pid) => attempt(() => writeFileSync(`${to}/cgroup.procs`, `${pid}`)));
      const members = () => readFileSync(`${cgroup}/cgroup.procs`, "utf8").split("\n").filter(Boolean);
      if (cgroup !== inherited) {
        mkdirSync(cgroup);
        move(cgroup, pids());
      }
      assert.match(cgroup, /execenv-lab-/, `${basename(cgroup)} is not the lab's.`);
      const former = readFileSync(`${cgroup}/pids.max`, "utf8");
      writeFileSync(
        `${cgroup}/pids.max`,
        `${Math.max(Number(readFileSync(`${cgroup}/pids.current`, "utf8")) + more, 1)}`,
      );
      return () => {
        attempt(() => writeFileSync(`${cgroup}/pids.max`, former));
        if (cgroup === inherited) return;
        for (let turn = 0; turn < 100 && members().length > 0; turn++) move(inherited, members());
        rmdirSync(cgroup);
      };
    },
  };
}
