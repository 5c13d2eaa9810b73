import assert from "node:assert/strict";
import { type Case, clause } from "../../kit/case.ts";
import { fails, forEach, must } from "../../kit/expect.ts";
import { modeAndOwner } from "../../kit/target.ts";

export const changingCases: Case[] = [
  ...clause(
    "Files: renameFile is the kernel's rename: it replaces a file or an empty folder, never moves into a folder, creates no parents, and follows no final link.",
    {
      id: "rename.replaces",
      title: "a rename replaces a file with a file, and an empty folder with a folder",
      async run({ env, sh, prints, at }) {
        await sh("printf new >a; printf old >b; mkdir full empty; : >full/inner");
        await must(env.renameFile(at("a"), at("b")));
        await must(env.renameFile(at("full"), at("empty")));
        await must(env.renameFile(at("empty"), at("fresh")));
        await prints("cat b; ls -A fresh; ls -A", "newinner\nb\nfresh\n");
      },
    },
    {
      id: "rename.refuses",
      title: "a rename that the kernel refuses changes nothing",
      async run({ env, sh, prints, at }) {
        await sh(": >file; mkdir folder full; : >full/inner");
        const refusals = {
          "file folder": "is_directory",
          "folder file": "not_directory",
          "folder full": "not_empty",
          "file missing/f": "not_found",
          "missing file": "not_found",
          "folder folder/inside": "invalid",
          "folder file/f": "not_directory",
          "full/inner full": "not_empty",
          "full/inner full/": "not_directory",
          "full/inner/ full": "not_directory",
        };
        await forEach(refusals, (code, pair) => {
          const [from = "", to = ""] = pair.split(" ");
          return fails(env.renameFile(at(from), at(to)), code);
        });
        await prints("ls -A folder; ls -A full; ls -A", "inner\nfile\nfolder\nfull\n");
      },
    },
    {
      id: "rename.links",
      title: "a rename moves a link itself, and replaces a link itself",
      async run({ env, sh, prints, at }) {
        await sh("mkdir folder; printf text >file; ln -s folder link; ln -s missing dangling");
        await must(env.renameFile(at("dangling"), at("moved")));
        await must(env.renameFile(at("file"), at("link")));
        await prints(
          "readlink moved; test ! -h link && cat link; ls -A folder; ls -A",
          "missing\ntextfolder\nlink\nmoved\n",
        );
      },
    },
    {
      id: "rename.onto-itself",
      title: "a rename of a file or folder onto itself succeeds and keeps it",
      async run({ env, sh, prints, at }) {
        await sh("mkdir d; printf text >d/f");
        await must(env.renameFile(at("d/f"), at("d/./f")));
        await must(env.renameFile(at("d"), at("d")));
        await prints("cat d/f", "text");
      },
    },
    {
      id: "rename.across-disks",
      title: "between two file systems, a rename copies and removes",
      exclusive: true,
      async run({ env, fault, sh, prints, at }) {
        const cwd = await fault("smallDisk")(env);
        await sh("mkdir -p d/sub; printf text >d/sub/f; chmod 751 d/sub/f; ln -s sub/f d/link");
        await must(env.renameFile(at("d"), `${cwd}/d`));
        await prints("ls -A", "");
        await must(env.renameFile(`${cwd}/d`, at("back")));
        await prints("ls -A", "", { cwd });
        await prints("readlink back/link; cat back/link", "sub/f\ntext");
        assert.equal((await must(env.fileInfo(at("back/sub/f")))).mode, 0o751);
      },
    },
  ),
  ...clause("Files: setMode sets the low 12 bits exactly, through a link.", {
    id: "mode.exact",
    title: "setMode sets and clears all twelve bits, on a folder too, through a link",
    async run(ctx) {
      await ctx.sh(": >f; mkdir d; ln -s f file; ln -s d folder; chgrp $(id -g) f d");
      const steps = [
        ["f", 0o4755, "-rwsr-xr-x"],
        ["f", 0, "----------"],
        ["d", 0o3770, "drwxrws--T"],
        ["d", 0o755, "drwxr-xr-x"],
      ] as const;
      for (const [name, mode, shown] of steps) {
        await must(ctx.env.setMode(ctx.at(name === "f" ? "file" : "folder"), mode));
        assert.equal((await modeAndOwner(ctx, name)).mode, shown);
      }
    },
  }),
  ...clause(
    "Files: createDir creates parents and accepts a folder unless recursive is false; anything else at the path is already_exists.",
    {
      id: "mkdir.recursive",
      title: "createDir creates parents, and accepts a folder that exists",
      async run({ env, sh, at }) {
        await must(env.createDir(at("a/b/c")));
        await sh(": >a/b/c/kept");
        await must(env.createDir(at("a/b/c")));
        await must(env.createDir(at("a/b/slash/")));
        await sh("test -f a/b/c/kept && test -d a/b/slash");
      },
    },
    {
      id: "mkdir.single",
      title: "without recursive, createDir needs the parent and refuses a folder that exists",
      async run({ env, prints, at }) {
        await fails(env.createDir(at("a/b"), { recursive: false }), "not_found");
        await must(env.createDir(at("a"), { recursive: false }));
        await fails(env.createDir(at("a"), { recursive: false }), "already_exists");
        await prints("ls -A a", "");
      },
    },
    {
      id: "mkdir.occupied",
      title: "a file or a dangling link at the path is already_exists, and a file above it is not_directory",
      async run({ env, sh, prints, at }) {
        await sh(": >file; ln -s missing dangling");
        await forEach([true, false], (recursive) =>
          forEach(
            {
              file: "already_exists",
              dangling: "already_exists",
              "file/a": "not_directory",
              "file/a/b": "not_directory",
            },
            (code, name) => fails(env.createDir(at(name), { recursive }), code),
          ),
        );
        await prints("ls -A", "dangling\nfile\n");
        await fails(env.createDir(at("new/../file")), "already_exists");
      },
    },
  ),
  ...clause(
    "Files: remove takes a file, a link itself or an empty folder; recursive and force are false by default.",
    {
      id: "remove.kinds",
      title: "remove takes a file and an empty folder, and a full one only if recursive",
      async run({ env, sh, prints, at }) {
        await sh(": >file; mkdir -p empty full/sub; : >full/sub/.f; chmod 444 file full/sub/.f");
        await forEach(["file", "empty"], (name) => must(env.remove(at(name))));
        await fails(env.remove(at("full")), "not_empty");
        await fails(env.remove(at("full"), { force: true }), "not_empty");
        await prints("ls -A; ls -A full/sub", "full\n.f\n");
        await must(env.remove(at("full"), { recursive: true }));
        await prints("ls -A", "");
      },
    },
    {
      id: "remove.missing",
      title: "a missing path is not_found unless forced",
      async run({ env, at }) {
        await forEach([true, false], async (recursive) => {
          await fails(env.remove(at("missing"), { recursive }), "not_found");
          await must(env.remove(at("missing"), { recursive, force: true }));
          await must(env.remove(at("missing/f"), { recursive, force: true }));
        });
      },
    },
    {
      id: "remove.links",
      title: "remove never reaches through a link, at the path or below it",
      async run({ env, sh, prints, at }) {
        await sh(
          "mkdir kept tree; : >kept/f; ln -s kept one; ln -s kept two; ln -s missing dangling; ln -s ../kept tree/link",
        );
        await forEach([true, false], (recursive) => fails(env.remove(at("one/"), { recursive }), "not_directory"));
        await forEach({ one: false, two: true, dangling: false, tree: true }, (recursive, name) =>
          must(env.remove(at(name), { recursive })),
        );
        await prints("ls -A; ls -A kept", "kept\nf\n");
      },
    },
    {
      id: "remove.dots",
      title: "the root, and a path that ends in . or .., are invalid",
      async run({ env, sh, at }) {
        await sh("mkdir -p a/b; : >a/b/f");
        await forEach(["a/b/.", "a/b/..", "a/b/../", "a/b/./"], (name) =>
          fails(env.remove(at(name), { recursive: true, force: true }), "invalid"),
        );
        await sh("test -f a/b/f");
        // Never pass `recursive` here: a broken env would really delete the target's files.
        await fails(env.remove("/"), "invalid");
      },
    },
  ),
];
