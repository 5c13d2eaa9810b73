import { EnvError } from "./errors.ts";

export function notSupported(feature: string, remedy?: string): EnvError {
  return new EnvError("not_supported", `This env does not support ${feature}.${remedy ? ` ${remedy}` : ""}`);
}
