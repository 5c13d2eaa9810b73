// Compares each entry point's public API with its committed report. With --update, it rewrites the reports.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Extractor, ExtractorConfig, ExtractorLogLevel } from "@microsoft/api-extractor";
import { type EntryPoint, entryPoints, publishedWorkspaces, type Workspace } from "./workspaces.ts";

const update = process.argv.includes("--update");

function configure({ folder }: Workspace, { path, types }: EntryPoint): ExtractorConfig {
  const reportFolder = join(folder, "api");
  mkdirSync(reportFolder, { recursive: true });
  const compilerOptions = {
    target: "es2023",
    module: "nodenext",
    lib: ["es2023", "esnext.disposable"],
    types: ["node"],
    skipLibCheck: true,
  };
  return ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(folder, "package.json"),
    configObject: {
      projectFolder: folder,
      mainEntryPointFilePath: types,
      newlineKind: "lf",
      compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
      apiReport: {
        enabled: true,
        reportFileName: path.replaceAll("/", "-"),
        reportFolder,
        reportTempFolder: join(folder, ".turbo"),
        includeForgottenExports: true,
      },
      messages: { compilerMessageReporting: { default: { logLevel: ExtractorLogLevel.Error } } },
    },
  });
}

for (const workspace of publishedWorkspaces()) {
  for (const entry of entryPoints(workspace)) {
    const result = Extractor.invoke(configure(workspace, entry), {
      localBuild: update,
      messageCallback: (message) => (message.handled = message.logLevel !== ExtractorLogLevel.Error),
    });
    if (result.errorCount === 0 && (update || !result.apiReportChanged)) continue;
    console.error(`The API of @execenv/${entry.path} differs from its report. If that is meant, run: npm run api`);
    process.exitCode = 1;
  }
}
