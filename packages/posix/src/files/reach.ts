import { call } from "../protocol/quote.ts";

/** How file calls get to a path: through links, or pinned, which passes through none. */
export interface Reach {
  isPinned: boolean;
  /** A call of a shell function that takes a path. */
  call: typeof call;
}

export const THROUGH_LINKS: Reach = { isPinned: false, call };

export const PINNED: Reach = { isPinned: true, call: (name, ...args) => call(`pinned_${name}`, ...args) };
