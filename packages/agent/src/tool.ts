import type { Abortable } from "@execenv/core";

/** The JSON Schema of one argument. */
export interface ParameterSchema {
  type: "string" | "integer" | "number" | "boolean";
  description: string;
  enum?: string[];
  minimum?: number;
  maximum?: number;
}

/** The JSON Schema of a tool's arguments. It is flat, so that every model's API takes it. */
export type InputSchema = {
  type: "object";
  properties: Record<string, ParameterSchema>;
  required: string[];
  additionalProperties: false;
};

/** What goes back to the model. */
export interface ToolResult {
  text: string;
  /** True if the tool could not do its job. A command that exits with any status is no error. */
  isError: boolean;
}

/** One tool, for any framework. */
export interface Tool {
  /** `run`, `background`, `read`, `write`, `edit`, `list`, `glob` or `grep`. More may be added. */
  readonly name: string;
  readonly description: string;
  readonly inputSchema: InputSchema;
  /** Whether it changes nothing. */
  readonly readOnly: boolean;
  /** Checks what the model has sent, in which `null` counts as absent. It never rejects. */
  execute(this: void, input: unknown, options?: Abortable): Promise<ToolResult>;
}
