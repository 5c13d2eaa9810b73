export { createDeepAgentsBackend, type DeepAgentsBackend, type DeepAgentsOptions } from "./backend.ts";
