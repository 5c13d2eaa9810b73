// Helpers that execenv's own packages share. This entry promises nothing: any release may change or remove them.
export { processMarkersOf } from "./commands/marker.ts";
export { OutputBuffer } from "./commands/output-buffer.ts";
export { changedVariables } from "./commands/variable-listing.ts";
export { permanentFailure, temporaryFailure } from "./connect-failures.ts";
export type { ChangeCalls } from "./files/change-calls.ts";
export { withoutInheritedDescriptors } from "./programs/spawn-program.ts";
