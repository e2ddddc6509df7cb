import { parseDuration } from '../../common/duration.js';
import { invalid } from '../../common/errors.js';
import { checkOptions, oneOf } from '../../common/options.js';
import { isOnWorkers } from '../../common/platform.js';
import type { LazyContext } from '../request-context.js';
import type { RequestWatcher } from '../response/lifecycle.js';
import { FORBIDDEN, type Rejection, type Shed } from '../response/refusal.js';
import type { ShedOptions } from '../types.js';
import { isNothing, optionalFunction } from '../user-input.js';
import { PRIORITIES, type Priority } from './queue.js';
import { RouteGate } from './route-gate.js';
import { Routes } from './routes.js';
import { hostRuntime } from './runtime.js';
import { type ReportEnd, Shedder } from './shedder.js';

// Connects the shedder to requests. docs/overload.md explains how it decides.

const RETRY_AFTER_MS = 1000;
/** Clients give up in an overload, but their handlers stay in the queue. So a request counts until its handler answers. */
const HANDLER_TIMEOUT_MS = 10_000;

/** A middleware's load shedding. */
export class Shedding<Req> {
  readonly maxDelayMs: number;
  readonly #priority: ShedOptions<Req>['priority'];
  readonly #shedder: Shedder;
  readonly #routes: Routes;

  constructor({ maxDelay = '50ms', priority }: ShedOptions<Req>) {
    const runtime = hostRuntime();
    this.maxDelayMs = parseDuration('shed.maxDelay', maxDelay, 10);
    this.#priority = optionalFunction('shed.priority', priority);
    this.#shedder = new Shedder(runtime, this.maxDelayMs);
    this.#routes = new Routes(() => new RouteGate(runtime, this.maxDelayMs));
  }

  /** Ask it of every request, so that a mistake in the function shows at once, and not in the first overload. */
  priorityOf(context: LazyContext<Req>): Priority {
    const priority = this.#priority?.(context.request, context);
    return isNothing(priority) ? 'normal' : oneOf("shed.priority's result", priority, PRIORITIES);
  }

  /** False if the request must wait. Otherwise it is admitted, and a function must be told how it ends. */
  tryAdmit(context: LazyContext<Req>): ReportEnd | boolean {
    return this.#shedder.tryAdmit(this.#routes.gateOf(context));
  }

  /** Waits until the request is admitted or shed. */
  wait(context: LazyContext<Req>, priority: Priority): Promise<ReportEnd | Rejection> {
    return new Promise((resolve) => {
      this.#shedder.wait(this.#routes.gateOf(context), priority, (outcome) =>
        resolve(typeof outcome === 'string' ? overloaded({ priority, bottleneck: outcome }) : outcome),
      );
    });
  }
}

/** Checks the `shed` option. Undefined if it is off. */
export function toShedding<Req>(option: boolean | ShedOptions<Req> | undefined): Shedding<Req> | undefined {
  if (option === undefined || option === false) return undefined;
  if (isOnWorkers()) {
    const remedy = 'Leave it out on Cloudflare Workers, where load cannot be measured and the platform adds capacity.';
    throw invalid('INVALID_OPTION', 'shed', option, remedy);
  }
  if (option !== true) checkOptions('shed', option, ['priority', 'maxDelay']);
  return new Shedding(option === true ? {} : option);
}

/** Tells the shedder how an admitted request ends. */
export function endWatcher(report: ReportEnd): RequestWatcher<unknown> {
  let didWork = true;
  return {
    onResponse(status): void {
      // A client's mistake is answered without the work that the route's other requests wait for.
      didWork = status < 400 || status >= 500;
    },
    onEnd: () => report(didWork),
    handlerTimeoutMs: HANDLER_TIMEOUT_MS,
  };
}

function overloaded(shed: Shed): Rejection {
  return { ...FORBIDDEN, retryAfterMs: RETRY_AFTER_MS, reason: 'overloaded', name: 'shed', status: 503, shed };
}
