// Replaces dist/adapters/declarations.js with a bundle of the adapters' lane.ts files. A configuration can then be
// checked synchronously, at the cost of one module, even if its adapters are not installed.
const LOADED_ANYWAY = /^node:|^@execenv\/(core(\/|$)|posix\/sandbox$)/;

export default {
  input: "src/adapters/declarations.ts",
  platform: "node",
  transform: { target: "node20" },
  treeshake: { moduleSideEffects: false },
  external(id, importer) {
    if (LOADED_ANYWAY.test(id)) return true;
    if (/^[./\0]|^@execenv\/|^src\/|^[A-Z]:/.test(id)) return false;
    throw new Error(`${importer} imports ${id}. An adapter's lane.ts must not load a third party's package.`);
  },
  output: { file: "dist/adapters/declarations.js", comments: false },
};
