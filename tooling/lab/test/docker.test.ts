import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { IMAGES, labDocker, needs, publishImage } from "@execenv/lab";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { docker } from "./clients.ts";

const own = (...args) => docker(labDocker().dockerHost, ...args);
const shell = (image, script, ...flags) =>
  own("run", "--rm", "--network=none", "--entrypoint=sh", ...flags, image, "-c", script);

function scratchFile(name, content) {
  const folder = mkdtempSync("/tmp/execenv-lab-test-");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), content);
  return folder;
}

beforeEach((context) => needs(context, "own-docker"));

test.for([
  ["gnu", "bash -c 'id -un; stat -c %U .; pwd; sed --version | head -c 13'", "lab\nlab\n/workspace\nsed (GNU sed)"],
  ["git", "id -un; git init -q -b main && git status --short --branch", "lab\n## No commits yet on main\n"],
  ["busybox", "id -un; test -e /workspace || echo none", "root\nnone\n"],
  ["unknownUser", "id -u; grep -c 1234 /etc/passwd; test -e /workspace || echo none", "1234\n0\nnone\n"],
  ["rootWorkspace", "id -u; stat -c %U /workspace; ls /workspace", "1234\nroot\nfrom-image.txt\n"],
])("the image %s has the user and the workspace that it promises", async ([name, script, stdout]) => {
  expect(await shell(IMAGES[name], script)).toEqual({ exitCode: 0, stdout, stderr: "" });
});

test("one image has no shell, and one fails unless its entry point is replaced", async () => {
  expect((await shell(IMAGES.noShell, "true")).stderr).toContain("executable file not found");
  expect(await own("run", "--rm", "--network=none", IMAGES.falseEntrypoint, "true")).toMatchObject({
    exitCode: 1,
    stderr: "",
  });
});

test("a container can mount a folder of this machine, and has no route out", async () => {
  const volume = `--volume=${scratchFile("note", "mounted\n")}:/mnt`;
  // On the daemon's own network, from which every other would be reached.
  const { stdout } = await own(
    "run",
    "--rm",
    "--network=host",
    volume,
    IMAGES.busybox,
    "sh",
    "-c",
    "cat /mnt/note; ip route",
  );
  expect(stdout).toMatch(/^mounted\n10\.213\.2\.0\/24 dev docker0 .*\n(10\.214\.\S+ dev br-.*\n)*$/);
});

test("a published image is not cached, can be pulled, and lacks its missing tag", async () => {
  const { image, missingTag } = await publishImage();
  expect(await own("image", "inspect", image)).toMatchObject({ exitCode: 1 });
  expect(await shell(image, "ls /published")).toMatchObject({ exitCode: 0, stdout: "/published\n" });
  expect((await own("pull", missingTag)).stderr).toContain("manifest unknown");
  await own("rmi", image);
});

test("a private image needs its credentials", async () => {
  const { image, registry, credentials } = await publishImage({ private: true });
  expect((await own("pull", image)).stderr).toContain("no basic auth credentials");
  const auth = btoa(`${credentials.username}:${credentials.password}`);
  const config = scratchFile("config.json", JSON.stringify({ auths: { [registry]: { auth } } }));
  expect(await own("--config", config, "pull", image)).toMatchObject({ exitCode: 0 });
  await own("rmi", image);
});

test("the download of a cut image starts and then fails", async () => {
  const { image } = await publishImage({ cut: true });
  expect(await own("pull", image)).toEqual({
    exitCode: 1,
    stdout: expect.stringContaining("Pulling fs layer"),
    stderr: expect.stringContaining("unexpected EOF"),
  });
});

test("the download of a stalled image starts and then neither ends nor fails", async () => {
  const { image } = await publishImage({ stalled: true });
  const socketPath = labDocker().dockerHost.slice("unix://".length);
  const pull = request({ socketPath, method: "POST", path: `/images/create?fromImage=${image}` }).end();
  onTestFinished(() => void pull.destroy());
  const [response] = await once(pull, "response");
  let progress = "";
  response.on("error", () => {});
  response.on("data", (data) => {
    progress += data;
  });
  await expect.poll(() => progress, { timeout: 30_000 }).toContain("Downloading");
  expect(await own("image", "inspect", image)).toMatchObject({ exitCode: 1 });
  expect(progress).not.toMatch(/Retrying|error/);
});

test("an image cannot have two faults", async () => {
  await expect(publishImage({ private: true, cut: true })).rejects.toThrow("private or cut");
});
