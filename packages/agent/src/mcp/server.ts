import type { Abortable } from "@execenv/core";
import { checkOptions, onAbort, rules } from "@execenv/core/adapter";
import { fromJsonSchema, type jsonSchemaValidator, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Tool } from "../tool.ts";
import { StdioTransport } from "./stdio-transport.ts";

/** What the server says of itself. */
export interface McpOptions {
  name: string;
  version: string;
  /** For the model: where the tools work, for instance. */
  instructions?: string | undefined;
}

/** Options of {@link serveMcp}. */
export interface ServeMcpOptions extends McpOptions, Abortable {
  /** A longer reply is replaced by an error. 10,000,000 by default: the official client disconnects at 10 MiB. */
  maxReplyBytes?: number | undefined;
}

/** A tool checks its own arguments, and says more than the schema could. */
const leaveToTool: jsonSchemaValidator = {
  getValidator: () => (input) => ({ valid: true, data: input as never, errorMessage: undefined }),
};

/** A server of the official SDK with these tools, for a transport of your own. */
export function createMcpServer(tools: readonly Tool[], { name, version, instructions }: McpOptions): McpServer {
  const server = new McpServer({ name, version }, instructions === undefined ? {} : { instructions });
  for (const { name, description, inputSchema, readOnly, execute } of tools) {
    const settings = {
      description,
      inputSchema: fromJsonSchema(inputSchema, leaveToTool),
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
 * Serves the tools on stdin and stdout. It resolves when the client has gone or the signal has aborted, and rejects if
 * either stream fails in another way. A message that is malformed or over 128 MiB gets an error reply.
 */
export async function serveMcp(tools: readonly Tool[], options: ServeMcpOptions): Promise<void> {
  const { maxReplyBytes = 10_000_000, abortSignal } = options;
  checkOptions("serveMcp", { maxReplyBytes }, { maxReplyBytes: rules.integer(1000) });
  const transport = new StdioTransport(process.stdin, process.stdout, maxReplyBytes);
  const connection = serveStdio(() => createMcpServer(tools, options), { transport });
  const cancel = onAbort(abortSignal, () => void connection.close());
  const failure = await transport.closed;
  cancel();
  if (failure) throw failure;
}
