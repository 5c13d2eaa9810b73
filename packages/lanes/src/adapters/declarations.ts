// The build bundles this file with its imports: see rolldown.config.js.
export { lane as adb } from "@execenv/adb/lane";
export { lane as device } from "@execenv/device/lane";
export { lane as docker } from "@execenv/docker/lane";
export { lane as e2b } from "@execenv/e2b/lane";
export { lane as host } from "@execenv/host/lane";
export { lane as k8s } from "@execenv/k8s/lane";
export { lane as command } from "@execenv/posix/lane";
export { lane as ssh } from "@execenv/ssh/lane";
