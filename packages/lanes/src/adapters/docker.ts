import type { OptionSchema } from "./lane-type.ts";

export const docker: OptionSchema = { options: { image: "string", dockerHost: "string" } };
