import { type UserInfo, userInfo } from "node:os";

/** The account of this process's user. There is none if the user id is not in /etc/passwd, as often in a container. */
export function findAccount(): UserInfo<string> | undefined {
  try {
    return userInfo();
  } catch {
    return undefined;
  }
}
