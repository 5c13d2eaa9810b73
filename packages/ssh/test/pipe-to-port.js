// A ProxyCommand: joins stdin and stdout to a TCP port.
import { connect } from "node:net";

const [host, port] = process.argv.slice(2);
const socket = connect({ host, port: Number(port), noDelay: true });
process.stdin.pipe(socket).pipe(process.stdout);
socket.on("close", () => process.stdin.destroy());
