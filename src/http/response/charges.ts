import type { LimiterDecision } from '../../limiter/limiter-decision.js';
import type { LazyContext } from '../request-context.js';
import type { RulePart } from '../rules/part.js';
import type { Rule } from '../rules/rule.js';
import { adopt } from '../user-input.js';

/** Whether a response with this status stays charged. A 5xx or a 429 is no failure of the client's. */
export function isCounted(count: 'failures' | 'successes', status: number): boolean {
  return count === 'successes' ? status < 400 : status >= 400 && status < 500 && status !== 429;
}

/** What one rule charged one request, which `count` may refund and the handler may settle. */
export class Charge<Req, Res> {
  readonly rule: Rule<Req, Res>;
  readonly #decision: LimiterDecision;
  #awaitsResponse: boolean;
  #finished = false;
  #settledCost: number | undefined;

  constructor({ claim, decision }: RulePart<Req, Res>) {
    this.rule = claim.rule;
    this.#decision = decision;
    this.#awaitsResponse = claim.limitSet.provisional;
  }

  /** Replaces the charge. One that the response may yet refund is replaced when that is known. */
  async settle(cost: number): Promise<boolean> {
    if (!this.#awaitsResponse) return this.#decision.adjust(cost);
    if (this.#settledCost !== undefined) return false;
    this.#settledCost = cost;
    return true;
  }

  /** Keeps or refunds the charge, by the rule's `count`. No `status` means that the client went away. */
  finish(context: LazyContext<Req>, status: number | undefined, response: Res): void | Promise<void> {
    if (!this.#awaitsResponse || this.#finished) return;
    this.#finished = true;
    try {
      const counted = status === undefined || context.isPreflight || this.#counts(context, status, response);
      if (!(counted instanceof Promise)) return this.#close(counted);
      return counted.then(
        (answer) => this.#close(answer),
        (error) => this.#fail(error),
      );
    } catch (error) {
      return this.#fail(error);
    }
  }

  #counts(context: LazyContext<Req>, status: number, response: Res): unknown {
    const { count } = this.rule;
    if (typeof count === 'function') return adopt(count(response, context.with({ status })));
    return count === 'all' || isCounted(count, status);
  }

  #close(counted: unknown): void | Promise<void> {
    this.#awaitsResponse = false;
    const cost = counted ? this.#settledCost : 0;
    // Only a lockout needs to hear that a charge stands. Without one, the handler can still settle it later.
    if (cost === undefined && this.rule.lockoutMs.length === 0) return;
    const adjusting = this.#decision.adjust(cost);
    if (adjusting instanceof Promise) return adjusting.then(() => undefined, report);
  }

  #fail(error: unknown): void | Promise<void> {
    report(error);
    return this.#close(true);
  }
}

/** The response has gone, so there is no error path left to take. */
function report(error: unknown): void {
  console.error('headgate: a request stays charged, because counting its response failed.', error);
}
