import type { Emitter } from '../../common/emitter.js';
import { andThen, type MaybePromise } from '../../common/maybe-promise.js';
import { settlePart } from '../../limiter/settle.js';
import type { SettleEvent } from '../../limiter/types.js';
import type { RateLimitEvents } from '../events.js';
import type { LazyContext } from '../request-context.js';
import { namedLimits, type RulePart } from '../rules/part.js';
import type { Rule } from '../rules/rule.js';
import { adopt } from '../user-input.js';
import type { RequestOutcome, RequestWatcher } from './lifecycle.js';

/** Whether a response with this status stays charged. A 5xx or a 429 is not the client's failure. */
export function isCounted(count: 'failures' | 'successes', status: number): boolean {
  return count === 'successes' ? status < 400 : status >= 400 && status < 500 && status !== 429;
}

/** What one rule charged one request. The handler may settle it, and a rule with `count` may refund it at the end. */
export class Charge<Req, Res> implements RequestWatcher<Res> {
  readonly rule: Rule<Req, Res>;
  readonly #context: LazyContext<Req>;
  readonly #part: RulePart<Req, Res>;
  readonly #events: Emitter<RateLimitEvents>;
  #mayBeRefunded: boolean;
  /** What `count` said of the response. */
  #counted: MaybePromise<unknown> = true;
  #settledCost: number | undefined;

  constructor(events: Emitter<RateLimitEvents>, context: LazyContext<Req>, part: RulePart<Req, Res>) {
    const { claim } = part;
    this.rule = claim.rule;
    this.#context = context;
    this.#part = part;
    this.#events = events;
    this.#mayBeRefunded = claim.limitSet.provisional;
  }

  /** Replaces the charge. While `count` may still refund it, the new cost is only noted. */
  async settle(cost: number): Promise<boolean> {
    if (!this.#mayBeRefunded) return this.#settle(cost);
    if (this.#settledCost !== undefined) return false;
    this.#settledCost = cost;
    return true;
  }

  onResponse(status: number, response: Res): MaybePromise<unknown> {
    try {
      const counted = this.#context.isPreflight || this.#askCount(status, response);
      this.#counted = counted instanceof Promise ? counted.catch(keepCharge) : counted;
    } catch (error) {
      keepCharge(error);
    }
    return this.#counted;
  }

  /** Only a finished request can be refunded. Otherwise a client could cancel each request that is about to fail. */
  onEnd(outcome: RequestOutcome): MaybePromise<unknown> {
    return andThen(outcome !== 'finished' || this.#counted, (counted) => {
      this.#mayBeRefunded = false;
      const cost = counted ? this.#settledCost : 0;
      // Only a lockout needs to hear that a charge stands. Without one, the handler can still settle it later.
      if (cost === undefined && this.rule.lockoutMs.length === 0) return undefined;
      const adjusting = counted && cost !== undefined ? this.#settle(cost) : this.#part.decision.adjust(cost);
      return adjusting instanceof Promise ? adjusting.catch(keepCharge) : undefined;
    });
  }

  #settle(cost: number): MaybePromise<boolean> {
    const { claim, decision } = this.#part;
    const emit = (event: SettleEvent): void => {
      const limits = namedLimits(event, claim.policyHeader);
      this.#events.emit('settle', {
        ...event,
        limits,
        rule: claim.rule.name,
        client: claim.client,
        id: this.#context.id,
      });
    };
    return settlePart(decision, cost, this.#events.has('settle') ? emit : undefined);
  }

  #askCount(status: number, response: Res): unknown {
    const { count } = this.rule;
    if (typeof count === 'function') return adopt(count(response, this.#context.with({ status })));
    return count === 'all' || isCounted(count, status);
  }
}

/** The response has already been made, so an error can only be logged. */
function keepCharge(error: unknown): true {
  console.error('headgate: a request stays charged, because counting its response failed.', error);
  return true;
}
