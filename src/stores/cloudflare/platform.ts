// The parts of Cloudflare's API that the store uses. They are written out, so that users need no package of types.

/** What Headgate uses of a Durable Object namespace, such as `env.LIMITS`. */
export interface ObjectNamespace {
  idFromName(name: string): unknown;
  get(id: never): { fetch(url: string, init: object): Promise<ObjectResponse> };
}

/** What Headgate uses of an object's response. */
export interface ObjectResponse {
  readonly headers: { get(name: string): string | null };
  text(): Promise<string>;
}

/** What Headgate uses of the storage of a Durable Object with SQLite. */
export interface ObjectStorage {
  readonly sql: { exec(query: string, ...parameters: unknown[]): { toArray(): Record<string, unknown>[] } };
  transactionSync<Value>(work: () => Value): Value;
  getAlarm(): Promise<number | null>;
  setAlarm(time: number): Promise<void>;
  deleteAll(): Promise<void>;
}

/** Keeps the current request running until `work` is done. */
export type WaitUntil = (work: Promise<void>) => void;

/** Gives the `waitUntil` of Workers. The module is not imported at the top, so that this file also loads in Node. */
export async function importWaitUntil(): Promise<WaitUntil> {
  // @ts-expect-error Only Workers has this module, and its types.
  const workers = await import('cloudflare:workers').catch(() => undefined);
  return workers?.waitUntil ?? ((): void => {});
}
