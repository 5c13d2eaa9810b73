import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { LOOPBACK } from "../network/loopback.ts";

/** Sends one request to an adb server, and gives its answer without the status and the length. */
export async function askServer(port: number, request: string): Promise<string> {
  const socket = connect(port, LOOPBACK);
  socket.write(request.length.toString(16).padStart(4, "0") + request);
  return (await text(socket)).slice(8);
}
