import { messageOf } from "@execenv/core/adapter";

/** A result or an `error`. deepagents shows the error to the model, whereas a rejection would end the agent's run. */
export type BackendResult<T> = Promise<Partial<T> & { error?: string }>;

export async function catchAsResult<T extends object>(call: () => Promise<T>): BackendResult<T> {
  try {
    return await call();
  } catch (thrown) {
    return { ...({} as Partial<T>), error: messageOf(thrown) };
  }
}
