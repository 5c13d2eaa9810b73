import { readdirSync, readFileSync, readlinkSync } from "node:fs";

/** This machine's live processes, which include those of every lab target. */
export function listProcesses() {
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
        const [state, parent, ...rest] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
        const command = readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim();
        const namespace = readlinkSync(`/proc/${pid}/ns/pid`);
        return state === "Z"
          ? []
          : { pid: Number(pid), parent: Number(parent), id: `${pid}@${rest[17]}`, command, namespace };
      } catch {
        return [];
      }
    });
}

export function descendantsOf(pid, all) {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}
