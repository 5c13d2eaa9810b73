import { existsSync } from "node:fs";
import { IMAGES, labCluster, labDocker, needs } from "@execenv/lab";
import { beforeEach, expect, test } from "vitest";
import { docker, kubectl } from "./clients.ts";
import { closedFolder, inLab, lab, labWith, lanes, makeClone, options, script } from "./clone.ts";
import { run } from "./processes.ts";

beforeEach(makeClone);

async function reasonToSkip(need) {
  const print = `import { unavailable } from "./tooling/lab/dist/index.js"; console.log(unavailable("${need}"));`;
  return (await run([process.execPath, ...script(print)], options())).stdout.trim();
}

test("a lab uses the daemon that a contributor names, starts none, and leaves it running", async (context) => {
  needs(context, "own-docker");
  const { dockerHost } = labDocker();
  const variables = { EXECENV_LAB_DOCKER_HOST: dockerHost, EXECENV_LAB_IMAGE_GNU: IMAGES.gnu };
  expect(await labWith(variables, "up", "docker")).toMatchObject({ exitCode: 0, stderr: "" });
  expect(lanes().docker.options).toMatchObject({ dockerHost, image: IMAGES.gnu });
  expect(existsSync(inLab("boxes"))).toBe(false);
  expect(await reasonToSkip("docker")).toBe("undefined");
  expect(await reasonToSkip("own-docker")).toContain("without EXECENV_LAB_DOCKER_HOST");

  const another = { EXECENV_LAB_DOCKER_HOST: `unix://${closedFolder}/another.sock` };
  expect((await labWith(another, "up", "docker")).stderr).toContain("lab -- down docker");
  await lab("down");
  expect(await docker(dockerHost, "version")).toMatchObject({ exitCode: 0 });
});

test("on a contributor's cluster the lanes get the minimal account, and not the contributor's", async (context) => {
  needs(context, "own-k8s");
  const variables = { EXECENV_LAB_KUBECONFIG: labCluster().adminKubeconfig };
  expect(await labWith(variables, "up", "k8s")).toMatchObject({ exitCode: 0, stderr: "" });
  const { stdout } = await kubectl(lanes().k8s.options.kubeconfig, ["auth", "whoami"]);
  expect(stdout).toContain("system:serviceaccount:sandboxes:execenv");
  expect(await reasonToSkip("own-k8s")).toContain("without EXECENV_LAB_KUBECONFIG");
});

test.for([
  ["docker", "EXECENV_LAB_DOCKER_HOST", "", "must start with unix://"],
  ["docker", "EXECENV_LAB_DOCKER_HOST", "unix://", "does not exist"],
  ["k8s", "EXECENV_LAB_KUBECONFIG", "", "does not exist"],
])("up %s refuses %s=%s/missing by name", async ([name, variable, scheme, cause]) => {
  const { exitCode, stderr } = await labWith({ [variable]: `${scheme}${closedFolder}/missing` }, "up", name);
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(new RegExp(`^${variable} .*${cause}`));
});
