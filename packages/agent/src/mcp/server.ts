import type { Abortable } from "@execenv/core";
import { onAbort } from "@execenv/core/adapter";
import { fromJsonSchema, type jsonSchemaValidator, McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Tool } from "../tool.ts";

/** What the server says of itself. */
export interface McpOptions {
  name: string;
  version: string;
  /** For the model: where the tools work, for instance. */
  instructions?: string | undefined;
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

/** Serves the tools on stdin and stdout. It resolves when the client has gone or the signal has aborted. */
export async function serveMcp(tools: readonly Tool[], options: McpOptions & Abortable): Promise<void> {
  let end = (): void => {};
  const ended = new Promise<void>((resolve) => (end = resolve));
  class Transport extends StdioServerTransport {
    override close(): Promise<void> {
      return super.close().finally(end);
    }
  }
  // The default would end the session at a write of 10 MB.
  const transport = new Transport(process.stdin, process.stdout, { maxBufferSize: 128 * 1024 * 1024 });
  const connection = serveStdio(() => createMcpServer(tools, options), { transport });
  const cancel = onAbort(options.abortSignal, end);
  await ended;
  cancel();
  await connection.close();
}
