export { createMcpServer, type McpOptions, type ServeMcpOptions, serveMcp } from "./server.ts";
