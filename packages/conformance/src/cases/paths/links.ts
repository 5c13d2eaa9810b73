import assert from "node:assert/strict";
import { type Case, clause } from "../../kit/case.ts";
import { fails, forEach, gives, must } from "../../kit/expect.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { repeat } from "../../kit/shell-text.ts";
import { requireOrdinaryUser } from "../../kit/target.ts";

async function assertChain({ env, at }: Fixture, start: string, hops: string[], end: string): Promise<void> {
  await gives(env.canonicalChain(at(start)), { hops: hops.map(at), end });
}

export const linkCases: Case[] = [
  ...clause(
    "Paths: createSymlink stores its target as written, and readLink gives the raw target; on anything but a link it is invalid.",
    {
      id: "link.raw-target",
      title: "a link's target is stored and read as written, and may dangle",
      async run({ env, prints, at }) {
        await forEach(["missing", "~/x", "../a//./b/", "/execenv/missing", "-n", "two\nlines\n"], async (target) => {
          await must(env.createSymlink(target, at("link")));
          await gives(env.readLink(at("link")), target);
          await prints("readlink -n link; rm link", target);
        });
      },
    },
    {
      id: "link.replaces-nothing",
      title: "createSymlink replaces nothing, never links inside a folder, and creates no parents",
      async run({ env, sh, prints, at }) {
        await sh(": >file; mkdir folder; ln -s folder way; ln -s missing dangling");
        await forEach(["file", "folder", "way", "dangling"], (name) =>
          fails(env.createSymlink("new", at(name)), "already_exists"),
        );
        await fails(env.createSymlink("new", at("absent/link")), "not_found");
        await prints("ls -A folder; readlink way; readlink dangling", "folder\nmissing\n");
      },
    },
    {
      id: "link.not-a-link",
      title: "readLink on a file or a folder is invalid",
      async run({ env, sh, at }) {
        await sh(": >file; mkdir folder; ln -s folder link");
        await forEach(["file", "folder", "link/"], (name) => fails(env.readLink(at(name)), "invalid"));
      },
    },
  ),
  ...clause(
    "Paths: canonicalPath is realpath where commands run; a missing path or a dangling link is not_found.",
    {
      id: "canonical.resolves",
      title: "canonicalPath resolves every link, dot and slash as the kernel does",
      async run({ env, sh, at }) {
        await sh(
          'mkdir -p real/inner; : >real/f; ln -s real/inner link; ln -s "$PWD/link/../f" absolute; ln -s absolute twice',
        );
        const answers = {
          "real/f": "real/f",
          "./real//inner/": "real/inner",
          link: "real/inner",
          "link/..": "real",
          twice: "real/f",
        };
        await forEach(answers, (real, name) => gives(env.canonicalPath(at(name)), at(real)));
        await gives(env.canonicalPath("/.."), "/");
        assert.equal(typeof env.canonicalPathAuthoritative, "boolean");
      },
    },
    {
      id: "canonical.missing",
      title: "canonicalPath never answers for a path that does not resolve",
      async run({ env, sh, at }) {
        await sh(": >file; ln -s missing dangling; ln -s dangling twice");
        const codes = {
          missing: "not_found",
          dangling: "not_found",
          twice: "not_found",
          "missing/..": "not_found",
          "file/..": "not_directory",
        };
        await forEach(codes, (code, name) => fails(env.canonicalPath(at(name)), code));
      },
    },
  ),
  ...clause(
    "Paths: canonicalChain reads the whole spelling as a link, then each target in turn; hops are anchored and not folded.",
    {
      id: "chain.plain",
      title: "a plain or missing path has no hops, even below a link",
      async run(ctx) {
        await ctx.sh("mkdir folder; : >folder/file; ln -s folder link");
        await forEach(["folder", "link/file", "missing", "missing/f", "folder/file/f", "link/."], (name) =>
          assertChain(ctx, name, [], "complete"),
        );
      },
    },
    {
      id: "chain.not-folded",
      title: "a relative target is anchored at its link's folder and not folded, and a dangling one is a hop",
      async run(ctx) {
        await ctx.sh('mkdir sub; ln -s sub/../b a; ln -s "$PWD/gone/x" b; ln -s sub way; ln -s ../a sub/up');
        await assertChain(ctx, "a", ["sub/../b", "gone/x"], "complete");
        await assertChain(ctx, "way/up", ["way/../a", "way/../sub/../b", "gone/x"], "complete");
      },
    },
    {
      id: "chain.trailing-slash",
      title: "trailing slashes do not hide a link, at the start or in a target",
      async run(ctx) {
        await ctx.sh("mkdir folder; ln -s folder second; ln -s second/ first");
        await assertChain(ctx, "first//", ["second/", "folder"], "complete");
      },
    },
    {
      id: "chain.cycle",
      title: "a spelling seen before, the start included, ends the chain as a cycle",
      async run(ctx) {
        await ctx.sh("ln -s self self; ln -s b a; ln -s a b; ln -s a entry");
        await assertChain(ctx, "self", [], "cycle");
        await assertChain(ctx, "a", ["b"], "cycle");
        await assertChain(ctx, "entry", ["a", "b"], "cycle");
      },
    },
    {
      id: "chain.limit",
      title: "64 hops are complete, and a 65th is the limit",
      async run(ctx) {
        await ctx.sh(`${repeat(65, "ln -s $((i + 1)) $i")}; ln -s ./grows grows`);
        const from = (first: number): string[] => Array.from({ length: 64 }, (_, index) => String(first + index));
        await assertChain(ctx, "2", from(3), "complete");
        await assertChain(ctx, "1", from(2), "limit");
        await assertChain(
          ctx,
          "grows",
          from(1).map((count) => `${"./".repeat(Number(count))}grows`),
          "limit",
        );
      },
    },
    {
      id: "chain.unreadable",
      title: "a path that is too long or lies behind a loop ends the chain as unreadable",
      async run(ctx) {
        const long = "n".repeat(300);
        await ctx.sh(`ln -s ${long} long; ln -s loop loop; ln -s loop/f behind`);
        await assertChain(ctx, "long", [long], "unreadable");
        await assertChain(ctx, "behind", ["loop/f"], "unreadable");
      },
    },
    {
      id: "permission.chain",
      title: "a path that the user may not examine ends the chain as unreadable",
      async run(ctx) {
        await requireOrdinaryUser(ctx);
        await ctx.sh("mkdir closed; ln -s /secret closed/link; ln -s closed/link entry; chmod 000 closed");
        await assertChain(ctx, "entry", ["closed/link"], "unreadable");
        await assertChain(ctx, "closed/missing", [], "unreadable");
      },
    },
  ),
];
