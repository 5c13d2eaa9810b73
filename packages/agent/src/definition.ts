import type { ExecutionEnv } from "@execenv/core";
import { checkOptions, expecting, isRecord, type Rule, rules, typeName } from "@execenv/core/adapter";
import type { Jobs } from "./shell/jobs.ts";
import type { ShellState } from "./shell/state.ts";
import type { ParameterSchema } from "./tool.ts";

/** Everything that one tool call needs besides its input. */
export interface ToolContext {
  env: ExecutionEnv;
  shell: ShellState;
  jobs: Jobs;
  maxBytes: number;
  /** How much longer this call may take before it must return a result. */
  timeLeftMs: number;
  abortSignal: AbortSignal | undefined;
}

export interface ToolDefinition<Input> {
  name: string;
  description: string;
  readOnly: boolean;
  parameters: Record<keyof Input, ParameterSchema>;
  required: (keyof Input & string)[];
  /** Returns the text for the model. A thrown error becomes a result with `isError`. */
  perform(input: Input, call: ToolContext): Promise<string>;
}

/** The arguments without those that are `null`. It throws unless they fit. */
export function checkInput<Input>({ name, parameters, required }: ToolDefinition<Input>, input: unknown): Input {
  const given = isRecord(input)
    ? Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null))
    : (input ?? {});
  const ruleSet = Object.entries<ParameterSchema>(parameters).map(([key, schema]) => [key, ruleOf(schema)] as const);
  checkOptions(name, given, Object.fromEntries(ruleSet), required);
  return given as Input;
}

function ruleOf({ type, enum: choices, minimum = 0, maximum }: ParameterSchema): Rule {
  if (choices) return rules.oneOf(...choices);
  if (type === "boolean") return rules.boolean;
  if (type === "integer") return rules.integer(minimum, maximum);
  if (type === "number")
    return expecting(`a number of at least ${minimum}`, (value) => Number.isFinite(value) && Number(value) >= minimum);
  return (value) => (typeof value === "string" ? undefined : `must be a string, not ${typeName(value)}`);
}
