import type { Case } from "../kit/case.ts";
import { exitStatusCases } from "./exit-status.ts";

export const cases: readonly Case[] = [...exitStatusCases];
