/** A value now or later. The memory store answers now, and its callers pay for no promise. */
export type MaybePromise<Value> = Value | Promise<Value>;

/** Calls `next` with the value: at once if it is there, else when it comes. */
export function andThen<Value, Result>(
  value: MaybePromise<Value>,
  next: (value: Value) => MaybePromise<Result>,
): MaybePromise<Result> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** Whether any of the answers is true, once all have come. */
export function anyTrue(answers: readonly MaybePromise<boolean>[]): MaybePromise<boolean> {
  if (answers.every((answer) => typeof answer === 'boolean')) return answers.includes(true);
  return Promise.all(answers).then((values) => values.includes(true));
}
