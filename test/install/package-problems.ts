import { checkPackage, createPackageFromTarballData } from "@arethetypeswrong/core";
import { filterProblems } from "@arethetypeswrong/core/problems";
import { publint } from "publint";
import { formatMessage } from "publint/utils";

/** What attw's `esm-only` profile looks at. */
const ESM_RESOLUTIONS = ["node16-esm", "bundler"] as const;

/** The errors and warnings of publint. */
export async function publintProblems(tarball: Uint8Array) {
  const pack = { tarball: new Uint8Array(tarball).buffer };
  const { messages, pkg } = await publint({ pack, level: "warning" });
  return messages.map((message) => formatMessage(message, pkg, { color: false }));
}

/** The problems that attw finds. It looks behind no wildcard in `exports`, so such entries have to be named. */
export async function attwProblems(tarball: Uint8Array, includeEntrypoints: string[] = []) {
  const analysis = await checkPackage(createPackageFromTarballData(tarball), { includeEntrypoints });
  if (!analysis.types) return [{ kind: "NoTypes" }];
  return [...new Set(ESM_RESOLUTIONS.flatMap((resolutionKind) => filterProblems(analysis, { resolutionKind })))];
}
