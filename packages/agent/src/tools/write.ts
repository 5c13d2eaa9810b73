import { unwrap } from "@execenv/core";
import type { ToolDefinition } from "../definition.ts";
import { type Edit, editFile, withWriteLock } from "../files/edit-file.ts";
import { quoteName } from "../text.ts";
import { PATH } from "./read.ts";

export const write: ToolDefinition<{ path: string; content: string }> = {
  name: "write",
  description:
    "Creates a file, and its folders if need be, or replaces all of its content. To change a part, use edit.",
  readOnly: false,
  parameters: { path: PATH, content: { type: "string", description: "The whole content, which is written as it is." } },
  required: ["path", "content"],

  async perform({ path, content }, { env, shell, abortSignal }) {
    const resolved = shell.resolve(env, path);
    unwrap(await withWriteLock(env, () => env.writeFile(resolved, content, abortSignal), abortSignal));
    return `Wrote ${Buffer.byteLength(content)} bytes to ${quoteName(resolved)}.`;
  },
};

export const edit: ToolDefinition<{ path: string } & Edit> = {
  name: "edit",
  description:
    "Replaces text in a file, and keeps all else as it is, line ends included. The text must be there exactly once, unless replaceAll is set.",
  readOnly: false,
  parameters: {
    path: PATH,
    oldText: {
      type: "string",
      description: "The text as the file has it, with its indentation and without line numbers.",
    },
    newText: { type: "string", description: "What takes its place." },
    replaceAll: { type: "boolean", description: "Replace it wherever it is." },
  },
  required: ["path", "oldText", "newText"],

  async perform({ path, ...change }, { env, shell, abortSignal }) {
    const resolved = shell.resolve(env, path);
    const { replacements } = await editFile(env, resolved, change, abortSignal);
    return `Made ${replacements} ${replacements === 1 ? "replacement" : "replacements"} in ${quoteName(resolved)}.`;
  },
};
