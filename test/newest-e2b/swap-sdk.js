// For --import: gives every module the e2b SDK of the folder EXECENV_E2B_PROJECT in place of the checkout's.
import { registerHooks } from "node:module";
import { pathToFileURL } from "node:url";

const parentURL = pathToFileURL(`${process.env.EXECENV_E2B_PROJECT}/`).href;
const OURS = new URL("../../node_modules/e2b/", import.meta.url).href;

registerHooks({
  resolve(specifier, context, next) {
    // Matches the resolved file and not the package's name, because vitest resolves packages by itself.
    const resolved = next(specifier, context);
    return resolved.url.startsWith(OURS) ? next("e2b", { ...context, parentURL }) : resolved;
  },
});
