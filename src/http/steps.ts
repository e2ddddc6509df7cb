import type { MaybePromise } from '../common/maybe-promise.js';
import { isThenable } from './user-input.js';

/** A procedure that is written like an async function, with `yield` in place of `await`. */
export type Steps<Result> = Generator<unknown, Result, unknown>;

/**
 * Runs `steps` to the end. Unlike an async function, it makes no promise unless a step yields one, so synchronous
 * callbacks cost no wait. `input` is the result of the last step.
 */
export function runSteps<Result>(steps: Steps<Result>, input?: unknown): MaybePromise<Result> {
  let step = steps.next(input);
  while (!step.done) {
    if (isThenable(step.value)) return Promise.resolve(step.value).then((value) => runSteps(steps, value));
    step = steps.next(step.value);
  }
  return step.value;
}
