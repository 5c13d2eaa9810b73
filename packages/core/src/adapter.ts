export { createProcessMarkers, type ProcessMarkers } from "./commands/marker.ts";
export type * from "./contract/backend.ts";
export { messageOf } from "./errors.ts";
export { fileErrorCode, fileFailure } from "./files/failures.ts";
export { checkOptions, commonOptionRules } from "./options/check.ts";
export { nearest } from "./options/nearest.ts";
export { expecting, type Rule, type Rules, rules } from "./options/rules.ts";
export { decodeName, encodeName, hasRawBytes } from "./paths/names.ts";
export { printable, show } from "./show.ts";
