import type { Abortable } from "@execenv/core";
import { checkOptions, type OptionsOf, onAbort, rules } from "@execenv/core/adapter";
import { fromJsonSchema, type jsonSchemaValidator, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Tool } from "../tool.ts";
import { StdioTransport } from "./stdio-transport.ts";

/** The information that the server sends to a client at initialization. */
export interface McpOptions {
  name: string;
  version: string;
  /** Instructions for the model, such as where the tools run. */
  instructions?: string | undefined;
}

const serveRules = {
  /** A longer reply is replaced by an error. 10,000,000 by default: the official client disconnects at 10 MiB. */
  maxReplyBytes: rules.integer(1000),
};

/** Options of {@link serveMcp}. */
export interface ServeMcpOptions extends McpOptions, Abortable, OptionsOf<typeof serveRules> {}

/** Turns off the SDK's validation, because each tool validates its own input and has better error messages. */
const acceptAnyInput: jsonSchemaValidator = {
  getValidator: () => (input) => ({ valid: true, data: input as never, errorMessage: undefined }),
};

/** Creates an `McpServer` of the official SDK with these tools, for use with your own transport. */
export function createMcpServer(tools: readonly Tool[], { name, version, instructions }: McpOptions): McpServer {
  const server = new McpServer({ name, version }, instructions === undefined ? {} : { instructions });
  for (const { name, description, inputSchema, readOnly, execute } of tools) {
    const settings = {
      description,
      inputSchema: fromJsonSchema(inputSchema, acceptAnyInput),
      annotations: { readOnlyHint: readOnly },
    };
    server.registerTool(name, settings, async (input, { mcpReq }) => {
      const { text, isError } = await execute(input, { abortSignal: mcpReq.signal });
      return { content: [{ type: "text", text }], isError };
    });
  }
  return server;
}

/**
 * Serves the tools on stdin and stdout. It resolves when the client disconnects or the signal aborts, and rejects if
 * either stream fails for another reason. A message that is malformed or over 128 MiB gets an error reply.
 */
export async function serveMcp(tools: readonly Tool[], options: ServeMcpOptions): Promise<void> {
  const { maxReplyBytes = 10_000_000, abortSignal } = options;
  checkOptions("serveMcp", { maxReplyBytes }, serveRules);
  const transport = new StdioTransport(process.stdin, process.stdout, maxReplyBytes);
  const connection = serveStdio(() => createMcpServer(tools, options), { transport });
  const cancel = onAbort(abortSignal, () => void connection.close());
  const failure = await transport.closed;
  cancel();
  if (failure) throw failure;
}
