import { show } from "@execenv/core/adapter";

/** What a job has printed since it was last asked, and how it stands. */
export interface News {
  output: string;
  status: string;
}

/** A command that runs on between calls. */
export interface Job {
  readonly command: string;
  /** Waits for the end, but for `waitMs` at most. After an abort, the output is still there for the next poll. */
  poll(waitMs: number, abortSignal: AbortSignal | undefined): Promise<News>;
  status(abortSignal: AbortSignal | undefined): Promise<string>;
  kill(abortSignal: AbortSignal | undefined): Promise<void>;
}

export const RUNNING = "still running";

export function exitStatus(exitCode: number | undefined): string {
  return exitCode === undefined ? "ended, with no known exit code" : `exit code ${exitCode}`;
}

/** Jobs by ids that a model can keep in mind. */
export class Jobs {
  readonly all: Map<string, Job> = new Map();

  add(job: Job): string {
    const id = `job-${this.all.size + 1}`;
    this.all.set(id, job);
    return id;
  }

  get(id: string): Job {
    const job = this.all.get(id);
    if (!job) throw new Error(`There is no job ${show(id)}. The action "list" gives their ids.`);
    return job;
  }
}
