import { bootE2b, type LabE2b } from "../e2b/start.ts";
import { DEFAULT_USER } from "../e2b/templates.ts";
import { install } from "../programs/install.ts";
import { variablesOf } from "../state/records.ts";
import type { BackEnd } from "./back-end.ts";

export const e2b: BackEnd = {
  lanes: ["e2b"],
  install,
  async start(onBox) {
    const started = await bootE2b({}, { tapped: false });
    onBox(started.box);
    const { apiKey, apiUrl, sandboxUrl } = started.e2b;
    const options = { template: "base", apiKey, apiUrl, sandboxUrl, cwd: DEFAULT_USER.home };
    return {
      lanes: { e2b: { type: "e2b", options } },
      variables: { LAB_E2B_API_KEY: apiKey, LAB_E2B_API_URL: apiUrl, LAB_E2B_SANDBOX_URL: sandboxUrl },
    };
  },
};

/** The shared stand-in for E2B. A test must first call `needs(context, "e2b")`. */
export function labE2b(): LabE2b {
  const variable = variablesOf("e2b");
  const apiUrl = variable("LAB_E2B_API_URL");
  return {
    apiKey: variable("LAB_E2B_API_KEY"),
    apiUrl,
    sandboxUrl: variable("LAB_E2B_SANDBOX_URL"),
    port: Number(new URL(apiUrl).port),
  };
}
