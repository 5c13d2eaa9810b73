import { unwrap } from "@execenv/core";
import { labDocker, needs, publishImage } from "@execenv/lab";
import { createLanes } from "@execenv/lanes";
import { expect, test } from "vitest";

test("a lane's login goes to the registry of an image that open chose only if the lane names that registry", async (context) => {
  needs(context, "own-docker");
  const { image, registry, credentials } = await publishImage({ private: true });
  const lane = (auth) => ({
    type: "docker",
    options: { dockerHost: labDocker().dockerHost, image: "registry.test/app:1", network: "none", auth },
    overridable: ["image"],
  });
  const config = { version: 1, lanes: { unnamed: lane(credentials), named: lane({ ...credentials, registry }) } };
  await using lanes = unwrap(createLanes(config));
  expect(await lanes.open("unnamed", { options: { image } })).toMatchObject({
    ok: false,
    error: { code: "config.invalid", message: expect.stringContaining('"auth.registry"') },
  });
  await using env = unwrap(await lanes.open("named", { options: { image } }));
  expect(unwrap(await env.exists("/published"))).toBe(true);
});
