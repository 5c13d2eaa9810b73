import { Skip } from "./context.ts";
import { type Site } from "./site.ts";

/** Android's SELinux policy lets its shell make none. */
export async function makeFifo({ succeeds }: Site, name: string): Promise<void> {
  if (!(await succeeds(`mkfifo ${name}`))) throw new Skip("The target allows no FIFOs.");
}
