import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { needs, startSshd } from "@execenv/lab";
import { expect } from "vitest";

async function serverOrSkip(context) {
  needs(context, "sshd");
  const sshd = await startSshd();
  context.onTestFinished(() => sshd.stop());
  return sshd;
}

/**
 * Checks the main use of the installed product: upload a file to a server, run a command on it, and download the
 * result.
 */
export async function expectMainUse(project, prefix: "execenv/" | "@execenv/", context) {
  const sshd = await serverOrSkip(context);
  const code = `
    import { unwrap } from "${prefix}core";
    import { createSshEnv } from "${prefix}ssh";

    await using env = createSshEnv({ host: "lab", configFile: ${JSON.stringify(sshd.configFile)} });
    const file = unwrap(await env.createTempFile());
    unwrap(await env.writeFile(file, "pear\\napple\\n"));
    unwrap(await env.exec(["sort", "-o", file, file]));
    const { stdout, exitCode } = unwrap(await env.exec("id -un; exit 3"));
    console.log(unwrap(await env.readTextFile(file)) + stdout + exitCode);`;
  expect(await project.runTypeScript("main-job", code)).toBe(`apple\npear\n${sshd.username}\n3\n`);
}

export async function expectLaneFromYaml(project, context) {
  const sshd = await serverOrSkip(context);
  const lane = `{ type: ssh, options: { host: lab, configFile: ${JSON.stringify(sshd.configFile)} } }`;
  writeFileSync(join(project.folder, "lanes.yaml"), `version: 1\nlanes:\n  box: ${lane}\n`);
  const user = await project.run("node_modules/.bin/execenv", "exec", "--config", "lanes.yaml", "-c", "id -un");
  expect(user).toBe(`${sshd.username}\n`);
}
