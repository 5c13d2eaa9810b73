// Helpers that execenv's own packages share. This entry promises nothing: any release may change or remove them.

export { Backoff, retry, sleep } from "./backoff.ts";
export { processMarkersOf } from "./commands/marker.ts";
export { OutputBuffer } from "./commands/output-buffer.ts";
export { changedVariables } from "./commands/variable-listing.ts";
export { permanentFailure, temporaryFailure } from "./connect-failures.ts";
export { PATH_ARGUMENTS } from "./contract/path-arguments.ts";
export * from "./convert-errors.ts";
export type { ChangeCalls } from "./files/change-calls.ts";
export { toFileError } from "./files/failures.ts";
export { type HttpRequest, httpModuleFor, readBody, sendRequest } from "./http.ts";
export { parseJson, parseJsonObject } from "./json.ts";
export { describeNetworkError } from "./network-errors.ts";
export { checkArgument, invalid, requiredKeys } from "./options/check.ts";
export { described, jsonSchemaOf } from "./options/json-schema.ts";
export { annotated, checkedBy, type RuleSet, type Shape, secret, type ValueOf } from "./options/rule.ts";
export { liveObject, shaped } from "./options/rules.ts";
export { optional, type StructOf, structOf } from "./options/struct.ts";
export { pathRulesOf } from "./paths/path-rules-of.ts";
export { livenessOf, processMark } from "./process-mark.ts";
export { withoutInheritedDescriptors } from "./programs/spawn-program.ts";
export { shareInFlight } from "./share-in-flight.ts";
export { quote, quoteIfNeeded, quoteOnOneLine } from "./shell-quote.ts";
export { KeyedSlots } from "./slots.ts";
export { unusableFolder } from "./terminal/failures.ts";
