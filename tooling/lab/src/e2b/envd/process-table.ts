import { RpcError } from "./connect.ts";
import type { Process, ProcessConfig } from "./process.ts";

const RETENTION_MS = 30_000;

export interface Selector {
  pid?: number | string;
  tag?: string;
}

interface Entry {
  process: Process;
  config: ProcessConfig;
  tag: string | undefined;
}

/** The processes that envd has started and that are running or have recently ended. It does not list any others. */
export class ProcessTable {
  readonly #live = new Map<number, Entry>();
  readonly #ended = new Set<Entry>();

  add(entry: Entry): void {
    const { process, tag } = entry;
    for (const old of this.#ended) {
      if (old.process.pid === process.pid || (tag !== undefined && old.tag === tag)) this.#ended.delete(old);
    }
    this.#live.set(process.pid, entry);
    void process.ended.then(() => {
      this.#live.delete(process.pid);
      this.#ended.add(entry);
      setTimeout(() => this.#ended.delete(entry), RETENTION_MS);
    });
  }

  live(): Entry[] {
    return [...this.#live.values()];
  }

  get({ pid, tag }: Selector = {}): Process {
    if (pid === undefined && tag === undefined) throw new RpcError("unimplemented", "invalid input type");
    // envd gives up its search at the first process that has some other tag.
    const entry = pid === undefined ? this.live().find((it) => it.tag !== undefined) : this.#live.get(Number(pid));
    if (entry !== undefined && (pid !== undefined || entry.tag === tag)) return entry.process;
    throw new RpcError("not_found", `process with ${pid === undefined ? `tag ${tag}` : `pid ${pid}`} not found`);
  }

  getEvenIfEnded(selector: Selector = {}): Process {
    const { pid, tag } = selector;
    const matches = (it: Entry) => it.process.pid === Number(pid) || (tag !== undefined && it.tag === tag);
    return [...this.#ended].find(matches)?.process ?? this.get(selector);
  }
}
