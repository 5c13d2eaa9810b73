export { deleteSession, forkSession, listSessions, listSnapshots } from "./admin.ts";
export { OpenSession, type Placement } from "./open-session.ts";
export type * from "./types.ts";
