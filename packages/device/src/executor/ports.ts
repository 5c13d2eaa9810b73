import { addAbortSignal } from "node:stream";
import { pipeline } from "node:stream/promises";
import { failure } from "@execenv/core/adapter";
import { chunksOf, sendValue } from "../protocol/values.ts";
import type { Handlers } from "./handler.ts";

export const portHandlers: Handlers<"port"> = {
  async "port.dial"({ port }, { call, backend: { ports }, abortSignal }) {
    if (!ports?.dial) throw failure("not_supported", "The device forwards no ports.");
    const socket = addAbortSignal(abortSignal, await ports.dial(port, abortSignal)).on("error", () => {});
    const sendBack = async (): Promise<void> => {
      await sendValue(call, null);
      for await (const chunk of socket.iterator({ destroyOnReturn: false })) await call.send("bytes", chunk as Buffer);
      call.end();
    };
    await Promise.all([pipeline(chunksOf(call), socket), sendBack()]).finally(() => socket.destroy());
  },
};
