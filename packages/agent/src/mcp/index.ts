export { createMcpServer, type McpOptions, serveMcp } from "./server.ts";
