// Downloads the other versions of Node. CI runs this during the lint, so that no test waits for the download.
import { installNode, OTHER_NODES } from "./programs/other-nodes.ts";

await Promise.all(OTHER_NODES.map(installNode));
