import { onAbort, settledWithin } from "@execenv/core/adapter";
import type { Definition } from "../definition.ts";
import { wrap } from "../shell/script.ts";
import { StreamedJob } from "../shell/streamed-job.ts";
import { quoted, withNotes } from "../text.ts";

export const run: Definition<{ command: string; timeoutSeconds?: number }> = {
  name: "run",
  description:
    "Runs shell text, in bash or else sh, and gives its output and exit code. The working folder and exported variables carry over to later calls; functions and aliases do not. There is no input and no terminal. A command that takes long becomes a background job. Start servers with the background tool.",
  readOnly: false,
  parameters: {
    command: { type: "string", description: "The shell text." },
    timeoutSeconds: { type: "number", minimum: 0.001, description: "Kill it after this long. No limit by default." },
  },
  required: ["command"],

  async perform({ command, timeoutSeconds }, { env, shell, jobs, maxBytes, patienceMs, abortSignal }) {
    const { cwd } = shell;
    const script = wrap(command, shell.variables, await shell.privateFolder(env));
    // The call's signal must lose its hold on a command that is handed over.
    const killer = new AbortController();
    const cancel = onAbort(abortSignal, () => killer.abort());
    const options = {
      cwd,
      env: script.env,
      timeoutMs: timeoutSeconds && timeoutSeconds * 1000,
      abortSignal: killer.signal,
    };
    const job = new StreamedJob(command, env.execStream(script.text, options), maxBytes);
    const hasEnded = await settledWithin(job.ended, patienceMs).finally(cancel);
    const { output, status } = await job.poll(0, undefined);

    if (!hasEnded) {
      const advice = 'Use the background tool to "poll" or "kill" it. Its cd and exports will not carry over';
      return withNotes(output, `Still running, now as ${jobs.add(job)}. ${advice}`);
    }
    if (job.error) throw new Error(withNotes(output, status));
    const listings = script.listingsIn(Buffer.concat(job.stderr));
    if (!listings) shell.doubtPrivateFolder();
    const moved = listings && shell.learn(...listings);
    return withNotes(
      output,
      status,
      moved !== undefined && `The working folder is now ${quoted(moved)}`,
      !listings && "Any cd or export of this command was not kept",
    );
  },
};
