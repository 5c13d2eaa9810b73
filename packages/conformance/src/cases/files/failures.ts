import assert from "node:assert/strict";
import { FileError } from "@execenv/core";
import { type Case, clause } from "../../kit/case.ts";
import { fails, forEach, gives, must } from "../../kit/expect.ts";
import { lookupCalls, pathCalls, pathsOf, readCalls, writeCalls } from "../../kit/file-calls.ts";
import { requireOrdinaryUser } from "../../kit/target.ts";

export const fileFailureCases: Case[] = [
  ...clause(
    "Errors: a file call fails with a FileError whose code says why and whose path is the call's.",
    {
      id: "failure.not-found",
      title: "a missing path is not_found for every call that needs it, and nothing is created",
      async run({ env, prints, at }) {
        await forEach(["missing", "missing/f"], (name) =>
          forEach(lookupCalls(env, at(name)), async (call) => {
            const error = await fails(call(), "not_found");
            assert.ok(error instanceof FileError);
            assert.deepEqual({ path: error.path, retryable: error.retryable }, { path: at(name), retryable: false });
          }),
        );
        await prints("ls -A", "");
      },
    },
    {
      id: "failure.not-directory",
      title: "a path that takes a file for a folder is not_directory",
      async run({ env, sh, at }) {
        await sh(": >file");
        await forEach(["file/f", "file/"], (name) =>
          forEach(lookupCalls(env, at(name)), (call) => fails(call(), "not_directory")),
        );
      },
    },
    {
      id: "failure.is-directory",
      title: "reading a folder is is_directory",
      run: ({ env, dir }) => forEach(readCalls(env, dir), (read) => fails(read(), "is_directory")),
    },
    {
      id: "failure.dangling",
      title: "reading through a dangling link is not_found",
      async run({ env, sh, at }) {
        await sh("ln -s missing link");
        await forEach({ ...readCalls(env, at("link")), setMode: () => env.setMode(at("link"), 0o600) }, (call) =>
          fails(call(), "not_found"),
        );
      },
    },
    {
      id: "failure.loop",
      title: "a path through a cycle of links is symlink_loop",
      async run({ env, sh, at }) {
        await sh("ln -s b a; ln -s a b");
        const calls = {
          ...readCalls(env, at("a")),
          ...writeCalls(env, at("a")),
          canonicalPath: () => env.canonicalPath(at("a")),
        };
        await forEach(calls, (call) => fails(call(), "symlink_loop"));
        await forEach({ ...lookupCalls(env, at("a/f")), ...writeCalls(env, at("a/f")) }, (call) =>
          fails(call(), "symlink_loop"),
        );
        await sh("test -h a && test -h b");
      },
    },
    {
      id: "failure.too-long",
      title: "a name or a path that is too long is name_too_long",
      async run({ env, at }) {
        const { canonicalPath: _, ...longPath } = lookupCalls(env, at(`${"./".repeat(2100)}f`));
        // `canonicalPath` is left out: it resolves one component at a time, so a long path of short names succeeds.
        await forEach(longPath, (call) => fails(call(), "name_too_long"));
        const name = at("n".repeat(256));
        const calls = { ...lookupCalls(env, name), ...writeCalls(env, name), createDir: () => env.createDir(name) };
        await forEach(calls, (call) => fails(call(), "name_too_long"));
      },
    },
    {
      id: "failure.misleading-name",
      title: "a name that reads like an error does not change the code",
      async run({ env, sh, at }) {
        await forEach(["f: Permission denied", "Is a directory\nNot a directory\n"], (name) =>
          forEach(lookupCalls(env, at(name)), (call) => fails(call(), "not_found")),
        );
        await sh(["mkdir", "-p", "No such file or directory/inner"]);
        await fails(env.remove(at("No such file or directory"), { force: true }), "not_empty");
      },
    },
  ),
  ...clause(
    "Files: file calls act as the same user as commands, so what that user may not do is permission_denied.",
    {
      id: "permission.file",
      title: "a file that the user may not read or write is permission_denied, and is not replaced",
      async run(ctx) {
        const { env, sh, at } = ctx;
        await requireOrdinaryUser(ctx);
        await sh("printf old >secret; printf old >fixed; chmod 200 secret; chmod 444 fixed");
        await forEach({ ...readCalls(env, at("secret")), ...writeCalls(env, at("fixed")) }, (call) =>
          fails(call(), "permission_denied"),
        );
        await must(env.writeFile(at("secret"), "new"));
        await gives(env.canonicalPath(at("secret")), at("secret"));
        await ctx.prints("chmod 600 secret; cat secret fixed; ls -A", "newoldfixed\nsecret\n");
      },
    },
    {
      id: "permission.closed-folder",
      title: "below a closed folder every call is permission_denied, and exists does not say false",
      async run(ctx) {
        const { env, sh, at } = ctx;
        await requireOrdinaryUser(ctx);
        await sh("mkdir closed; : >closed/f; chmod 000 closed");
        const { canonicalChain: _, ...calls } = pathCalls(env, at("closed/f"));
        await forEach(calls, (call) => fails(call(), "permission_denied"));
        await forEach(readCalls(env, at("closed")), (call) => fails(call(), "is_directory"));
        await fails(env.listDir(at("closed")), "permission_denied");
        await fails(env.walk(at("closed")), "permission_denied");
        await fails(env.remove(at("closed/f"), { force: true, recursive: true }), "permission_denied");
        await fails(ctx.exec("true", { cwd: at("closed") }), "spawn_error");
      },
    },
    {
      id: "permission.fixed-folder",
      title: "in a folder that takes no new entry, a writable file is still written in place",
      async run(ctx) {
        const { env, sh, at } = ctx;
        await requireOrdinaryUser(ctx);
        await sh("mkdir d e; printf 'longer old' >d/f; chmod 555 d");
        await must(env.writeFile(at("d/f"), "new"));
        await forEach(
          {
            ...writeCalls(env, at("d/new")),
            createDir: () => env.createDir(at("d/new/sub")),
            remove: () => env.remove(at("d/f")),
            renameFile: () => env.renameFile(at("d/f"), at("moved")),
            "renameFile of a folder onto a file": () => env.renameFile(at("e"), at("d/f")),
          },
          (call) => fails(call(), "permission_denied"),
        );
        await ctx.prints("cat d/f; ls -A d; ls -A", "newf\nd\ne\n");
      },
    },
    {
      id: "permission.walk",
      title: "a walk goes on past a folder that it cannot read, and says that it is not complete",
      async run(ctx) {
        await requireOrdinaryUser(ctx);
        await ctx.sh("mkdir closed open; : >closed/f; : >open/f; chmod 000 closed");
        const { entries, complete } = await must(ctx.env.walk(ctx.dir));
        assert.deepEqual(pathsOf(entries), ["closed", "open", "open/f"].map(ctx.at));
        assert.equal(complete, false);
        await forEach([{ skipDirs: ["closed"] }, { maxDepth: 1 }], async (options) => {
          assert.equal((await must(ctx.env.walk(ctx.dir, options))).complete, true);
        });
      },
    },
  ),
];
