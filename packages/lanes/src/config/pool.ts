import { rules } from "@execenv/core/adapter";
import type { Section } from "./section.ts";
import type { PoolConfig } from "./shape.ts";

/** More is a slip, which would flood the back end as soon as the file is loaded. */
const MAX_WARM = 1000;

export const poolSection: Section<PoolConfig> = {
  example: "{ warm: 4, maxOpen: 32 }",
  fields: {
    warm: { kinds: ["number"], rule: rules.integer(0, MAX_WARM) },
    maxOpen: { kinds: ["number"], rule: rules.integer(1) },
  },
};
