import { existsSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { show } from "@execenv/core/adapter";
import { isAdapter, toLoadedAdapter } from "./define.ts";
import { isNotInstalled, type LaneType } from "./lane-type.ts";

const PACKAGE_NAME = /^(?:@\w[\w.-]*\/)?\w[\w.-]*(?=\/|$)/;

/** Whether `specifier` is a package or a path. URLs are refused, since a `data:` URL would run a value as code. */
export function isModuleSpecifier(specifier: string): boolean {
  return isPath(specifier) || PACKAGE_NAME.test(specifier);
}

/** The type whose adapter is the default export of a module, found as an `import` in `folder` would find it. */
export function thirdPartyType(specifier: string, folder: string): LaneType {
  return {
    declaration: {},
    modulePath: isPath(specifier) ? resolve(folder, specifier) : undefined,
    async load() {
      const url = isPath(specifier) ? findFile(specifier, folder) : await findPackage(specifier, folder);
      const exported = defaultOf(await import(url));
      // CommonJS that was compiled from an ES module has the export in `default.default`.
      const adapter = [exported, defaultOf(exported)].find(isAdapter);
      if (adapter) return toLoadedAdapter(adapter);
      throw new Error(`The default export of ${show(specifier)} must be the result of defineAdapter({ create }).`);
    },
  };
}

function isPath(specifier: string): boolean {
  return /^\.\.?[/\\]/.test(specifier) || isAbsolute(specifier);
}

function defaultOf(module: unknown): unknown {
  return (Object(module) as { default?: unknown }).default;
}

function findFile(specifier: string, folder: string): string {
  const path = resolve(folder, specifier);
  if (!existsSync(path)) throw new Error(`There is no file ${show(path)}.`);
  return pathToFileURL(path).href;
}

async function findPackage(specifier: string, folder: string): Promise<string> {
  // Node's own import.meta.resolve takes a parent only behind a flag, and require.resolve misses ESM-only packages.
  const resolver = await import("import-meta-resolve");
  const name = PACKAGE_NAME.exec(specifier)?.[0] ?? specifier;
  try {
    return resolver.resolve(specifier, pathToFileURL(join(folder, "/")).href);
  } catch (thrown) {
    if (!isNotInstalled(thrown, name)) throw thrown;
    const remedy = existsSync(join(folder, specifier))
      ? `For the file of that name, write ${show(`./${specifier}`)}.`
      : `In ${show(folder)}, run: npm install ${name}`;
    throw new Error(`${name} is not installed. ${remedy}`, { cause: thrown });
  }
}
