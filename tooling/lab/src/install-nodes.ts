// Lets CI fetch these beside the lint, so that no test waits for them.
import { installNode, OTHER_NODES } from "./programs/other-nodes.ts";

await Promise.all(OTHER_NODES.map(installNode));
