import { expecting, type Rule } from "@execenv/core/adapter";

const MAX_ID = 2 ** 31 - 1;

export const userRule: Rule = expecting(
  'a uid, as in 1000 or "1000:1000" (Kubernetes takes no names)',
  (value) =>
    (typeof value === "string" || typeof value === "number") &&
    /^\d+(:\d+)?$/.test(String(value)) &&
    idsOf(value).every((id) => id <= MAX_ID),
);

/** The fields of a security context. Without a gid, the runtime takes the one in the image's passwd, or else 0. */
export function runAs(user: string | number | undefined): object {
  const [runAsUser, runAsGroup] = user === undefined ? [] : idsOf(user);
  return { runAsUser, runAsGroup };
}

function idsOf(user: string | number): number[] {
  return String(user).split(":").map(Number);
}
