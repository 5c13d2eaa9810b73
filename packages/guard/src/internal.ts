// For execenv's own packages. This entry promises nothing.
export { policyRules } from "./policy/policy.ts";
