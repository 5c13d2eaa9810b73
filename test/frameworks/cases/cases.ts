// One file for vitest, so that all cases share one process and one sandbox.
import "./pi-suite.ts";
import "./pi-agent.ts";
import "./deep-agent.ts";
