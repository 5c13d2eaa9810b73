import { unwrap } from "@execenv/core";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { describeWithAdb, envFor, errorOf, startLong, stdoutOf } from "./fixtures.ts";

beforeEach(() => void vi.stubEnv("ANDROID_SERIAL", ""));
afterEach(() => void vi.unstubAllEnvs());

const UNFIT = [
  [{ state: "unauthorized" }, "auth_failed", "unauthorized", false, /allow USB debugging/],
  [{ state: "offline" }, "connect_failed", "offline", true, /is offline/],
  [{ state: "recovery" }, "connect_failed", "wrong_mode", false, /in recovery mode/],
  [{ state: "sideload" }, "connect_failed", "wrong_mode", false, /in sideload mode/],
  [{ shellV2: false }, "connect_failed", "no_shell_v2", false, /lacks shell v2/],
] as const;

describeWithAdb("among several devices", { devices: [{}, {}, ...UNFIT.map(([device]) => device)] }, (adb) => {
  const envOn = (context, index) => envFor(context, { server: adb().server, serial: adb().devices[index].serial });

  test("the serial picks one, and ANDROID_SERIAL stands in for it", async (context) => {
    const { server, devices } = adb();
    vi.stubEnv("ANDROID_SERIAL", devices[1].serial);
    const env = envOn(context, 0);
    expect(await stdoutOf(env, "echo $HOSTNAME")).toBe("device0\n");
    expect(unwrap(await env.connect())).toEqual({ version: 1, kind: "adb", server, serial: devices[0].serial });
    expect(await stdoutOf(envFor(context, { server }), "echo $HOSTNAME")).toBe("device1\n");
  });

  test.for([
    [undefined, "several_devices"],
    ["127.0.0.1", "several_devices"],
    ["other", "no_device"],
  ])("with the serial %s, the error is %s and lists them", async ([serial, reason], context) => {
    const error = errorOf(await envFor(context, { server: adb().server, serial }).connect());
    expect(error).toMatchObject({ code: "connect_failed", reason });
    for (const device of adb().devices) expect(error.message).toContain(device.serial);
    expect(error.message).toContain(`"${adb().devices[2].serial}" (unauthorized)`);
  });

  for (const [index, [device, code, reason, retryable, message]] of UNFIT.entries()) {
    test(`one with ${JSON.stringify(device)} gives ${code}, ${reason}`, async (context) => {
      const error = errorOf(await envOn(context, index + 2).exec("true"));
      expect(error).toMatchObject({ code, reason, retryable, mayHaveRun: false });
      expect(error.message).toMatch(message);
    });
  }
});

describeWithAdb("when devices come and go", { devices: [{}, {}] }, (adb) => {
  beforeEach(() => Promise.all([adb().devices[0].plug(), adb().devices[1].unplug()]).then(() => {}));

  test("an unplugged device is transport_lost, and the env waits for that device and no other", async (context) => {
    const [ours, other] = adb().devices;
    const env = envFor(context, { server: adb().server });
    unwrap(await env.writeFile("kept", "here"));
    const { result } = await startLong(env);
    await ours.unplug();
    const error = errorOf(await result);
    expect(error).toMatchObject({ code: "transport_lost", mayHaveRun: true, partial: { stdout: "started\n" } });

    await other.plug();
    for (const away of [await env.exec("true"), await env.exists("kept")]) {
      expect(errorOf(away)).toMatchObject({ code: "transport_lost", reason: "no_device", mayHaveRun: false });
    }
    await ours.plug();
    expect(await stdoutOf(env, "echo $HOSTNAME; cat kept")).toBe("device0\nhere");
  });

  test("a device that comes back unfit is refused until it is fit again", async (context) => {
    const [device] = adb().devices;
    const env = envFor(context, { server: adb().server, serial: "127.0.0.1" });
    const { result } = await startLong(env);
    const codes = { offline: "transport_lost", unauthorized: "auth_failed", recovery: "connect_failed" };
    for (const [state, code] of Object.entries(codes)) {
      await device.plug(state);
      await result;
      expect(errorOf(await env.exec("true"))).toMatchObject({ code, mayHaveRun: false });
    }
    await device.plug();
    expect(await stdoutOf(env, "echo back")).toBe("back\n");
  });

  test("a device that is unplugged in the middle of its output gives no exit code", async (context) => {
    const running = envFor(context, { server: adb().server }).execStream("cat /dev/zero");
    let last;
    for await (const event of running) {
      if (!last) await adb().devices[0].unplug();
      last = event;
    }
    expect(last).toMatchObject({ type: "error", error: { code: "transport_lost" } });
  });

  test("a connect that found no device works once there is one", async (context) => {
    const [device] = adb().devices;
    await device.unplug();
    const env = envFor(context, { server: adb().server });
    expect(errorOf(await env.connect())).toMatchObject({
      code: "connect_failed",
      reason: "no_device",
      retryable: true,
    });
    await device.plug();
    expect(await stdoutOf(env, "echo up")).toBe("up\n");
  });
});
