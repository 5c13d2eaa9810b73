// request-start.js PORT BACK_END: asks the test run to start a back end, and prints the reason if that failed.
import { connect } from "node:net";
import { LOOPBACK } from "../network/loopback.ts";

const [port, backEnd = ""] = process.argv.slice(2);
const socket = connect(Number(port), LOOPBACK);
socket.write(backEnd);
socket.pipe(process.stdout);
