export { createDeviceEnv } from "./env/create-device-env.ts";
export type { DeviceOptions } from "./env/options.ts";
export { type EnrollOptions, enrollDevice } from "./executor/enroll.ts";
export { type AccessNotice, type CommandNotice, describeNotice, type NoticeSender } from "./executor/notices.ts";
export type { ExecutorOptions } from "./executor/options.ts";
export { runExecutor } from "./executor/run-executor.ts";
export { createHub } from "./hub/create-hub.ts";
export type * from "./hub/types.ts";
export { type RemoteHubOptions, remoteHub } from "./remote-hub.ts";
