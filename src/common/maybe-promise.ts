/** A value now or later. The memory store answers now, and its callers pay for no promise. */
export type MaybePromise<Value> = Value | Promise<Value>;

/** Calls `next` with the value: at once if it is there, else when it comes. */
export function andThen<Value, Result>(
  value: MaybePromise<Value>,
  next: (value: Value) => MaybePromise<Result>,
): MaybePromise<Result> {
  return value instanceof Promise ? value.then(next) : next(value);
}
