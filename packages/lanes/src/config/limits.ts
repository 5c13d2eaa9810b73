/** How deep mappings and lists may nest. The root is the first level. */
export const MAX_DEPTH = 100;
/** How many values there may be, with each alias written out. Without aliases, a file of 1 MiB cannot reach this. */
export const MAX_VALUES = 1_000_000;
/** How much text all values may hold together, with aliases and variables written out. */
export const MAX_CHARACTERS: number = 64 * 1024 * 1024;

export const TOO_MANY_VALUES: string = `The configuration has more than ${MAX_VALUES} values.`;
export const TOO_DEEP: string = `Mappings and lists nest more than ${MAX_DEPTH} deep here. Check that each bracket is closed.`;
