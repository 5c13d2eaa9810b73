// The process of an E2B stand-in, started in its box's folder.
import { readFileSync, writeFileSync } from "node:fs";
import { createE2bServer } from "../e2b/server.ts";
import { PORT_FILE, SETTINGS_FILE, type Settings } from "../e2b/settings.ts";
import { listenOnFreePort } from "../network/loopback.ts";

process.umask(0o022);
const server = createE2bServer(JSON.parse(readFileSync(SETTINGS_FILE, "utf8")) as Settings);
writeFileSync(PORT_FILE, String(await listenOnFreePort(server)));
writeFileSync("control/ready", "");
