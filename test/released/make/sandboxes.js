import { execFileSync } from "node:child_process";
import { unwrap } from "@execenv/core";
import { createLanes } from "@execenv/lanes";
import Docker from "dockerode";
import { lab, run, write, writeJson } from "./output.js";

const LABELS = { team: "released" };

/** Suspends an env that has background commands, and keeps its temporary folder, which has `suspended.json`. */
async function suspend(name, env, attachTo) {
  const tempFile = unwrap(await env.createTempFile());
  unwrap(await env.writeFile(tempFile, "temporary"));
  const polled = unwrap(await env.startBackground("echo first; until [ -e go ]; do sleep 0.05; done; echo second"));
  const { cursor } = unwrap(await env.pollBackground(polled, { waitMs: 10_000 }));
  await run(env, "touch go");
  unwrap(await env.startBackground(["sh", "-c", "echo 'an error' >&2; exit 3"]));
  await run(env, "sleep 2");
  const jobs = unwrap(await env.listBackground());
  const handle = unwrap(await env.suspend());
  const visitor = await attachTo(handle);
  const archive = await run(visitor, `tar -cz --numeric-owner -C /tmp ${handle.tempName} | base64`);
  await visitor.destroy();
  write(`${name}-temporary-folder.tar.gz`, Buffer.from(archive, "base64"));
  return { handle, tempFile, cursor, jobs };
}

export async function makeSandboxes(deviceHandle) {
  const { ssh, adb, e2b, "docker-busybox": busybox, "k8s-busybox": k8s } = lab.lanes;
  const withOptions = (lane, options) => ({ ...lane, options: { ...lane.options, ...options } });
  const docker = withOptions(busybox, { dockerHost: process.env.DOCKER_HOST });
  const factoryOf = async (a) => unwrap(await unwrap(createLanes({ version: 1, lanes: { a } })).factory());
  const create = async (lane, options) => (await factoryOf(withOptions(lane, options)))();

  const handles = { device: deviceHandle };
  const labels = {};
  const lanes = { host: { type: "host" }, command: { type: "command", options: { argv: ["env"] } }, ssh, adb };
  for (const [name, lane] of Object.entries(lanes)) {
    const env = await create(lane);
    handles[name] = unwrap(await env.connect());
    await env.destroy();
  }
  const envs = {};
  for (const [name, lane] of Object.entries({ docker, k8s, e2b })) {
    envs[name] = await create(lane, { labels: LABELS });
    handles[name] = unwrap(await envs[name].connect());
    const fleet = unwrap(createLanes({ version: 1, lanes: { lane } }));
    labels[name] = unwrap(await fleet.listSandboxes({ labels: LABELS })).sandboxes[0].labels;
  }
  const { kubectl, adminKubeconfig, namespace } = lab.cluster;
  const get = ["--kubeconfig", adminKubeconfig, "-n", namespace, "get", "pod", handles.k8s.pod, "-o", "json"];
  const [{ name, command, args }] = JSON.parse(execFileSync(kubectl, get).toString()).spec.containers;
  writeJson("pod-container.json", { name, command, args });
  await envs.k8s.destroy();

  const container = new Docker().getContainer(handles.docker.id);
  const { Entrypoint, StopSignal, WorkingDir } = (await container.inspect()).Config;
  writeJson("docker-container.json", { Entrypoint, StopSignal, WorkingDir });
  const suspended = {
    docker: await suspend("docker", envs.docker, async ({ id }) => {
      await container.unpause();
      return create(docker, { image: undefined, container: id });
    }),
    e2b: await suspend("e2b", envs.e2b, ({ sandboxId }) => create(e2b, { template: undefined, sandboxId })),
  };
  for (const [type, lane] of Object.entries({ docker, e2b })) {
    const env = (await factoryOf(lane))({ resume: suspended[type].handle });
    unwrap(await env.connect());
    await env.destroy();
  }
  writeJson("handles.json", handles);
  writeJson("labels.json", labels);
  writeJson("suspended-envs.json", suspended);
}
