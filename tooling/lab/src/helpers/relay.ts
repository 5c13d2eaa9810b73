// relay.js PORT: runs in a box's network. Its parent sends it a listening socket of this machine's network, and it
// relays each connection on that socket to PORT in the box.
import { connect, createServer, type Server } from "node:net";
import { LOOPBACK } from "../network/loopback.ts";

// With Nagle's algorithm on any hop, a small request and its reply take 40 ms.
const settings = { noDelay: true, allowHalfOpen: true };

const relay = createServer(settings, (client) => {
  const upstream = connect({ host: LOOPBACK, port: Number(process.argv[2]), ...settings });
  client.on("error", () => upstream.destroy()).pipe(upstream);
  upstream.on("error", () => client.destroy()).pipe(client);
});

process.once("message", (_message, server) => relay.listen(server as Server, () => process.send?.("ready")));
