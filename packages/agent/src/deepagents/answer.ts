import { messageOf } from "@execenv/core/adapter";

/** deepagents shows `error` to the model, whereas a rejection would end the agent's run. */
export type Answer<T> = Promise<Partial<T> & { error?: string }>;

export async function answer<T extends object>(call: () => Promise<T>): Answer<T> {
  try {
    return await call();
  } catch (thrown) {
    return { ...({} as Partial<T>), error: messageOf(thrown) };
  }
}
