import { LoopGate } from './loop-gate.js';
import type { Priority } from './queue.js';
import type { RouteGate } from './route-gate.js';
import type { Runtime } from './runtime.js';

/** What could not keep up: the event loop, or something that one route waits for. */
export type Bottleneck = 'event-loop' | 'route';

/** Call it once, when an admitted request ends. `didWork` says that its time shows how fast the route is. */
export type ReportEnd = (didWork: boolean) => void;

/** Takes a request through two gates: its route's, and then the event loop's. It knows nothing of HTTP frameworks. */
export class Shedder {
  readonly #runtime: Runtime;
  readonly #loop: LoopGate;

  constructor(runtime: Runtime, maxDelayMs: number) {
    this.#runtime = runtime;
    this.#loop = new LoopGate(runtime, maxDelayMs);
  }

  /**
   * Admits a request if it need not wait, and else gives false. Watching a request's end costs more than all the rest,
   * so while nothing is amiss, most requests get true, and only a sample get a function to report their end with.
   */
  tryAdmit(route: RouteGate): ReportEnd | boolean {
    const now = this.#runtime.now();
    if (!route.wantsToWatch() && !this.#loop.isPaced(now)) return this.#loop.tryPassUnwatched(now);
    if (!route.tryPass()) return false;
    if (this.#loop.tryPass(now)) return this.#watch(route, now);
    route.leave(now);
    return false;
  }

  /** Queues a request until it is admitted, or is shed because of a bottleneck. */
  wait(route: RouteGate, priority: Priority, done: (outcome: ReportEnd | Bottleneck) => void): void {
    const afterLoop = (admitted: boolean): void => {
      const now = this.#runtime.now();
      if (!admitted) route.leave(now);
      done(admitted ? this.#watch(route, now) : 'event-loop');
    };
    const afterRoute = (admitted: boolean): void => {
      if (!admitted) done('route');
      else if (this.#loop.tryPass(this.#runtime.now())) afterLoop(true);
      else this.#loop.wait(priority, afterLoop);
    };
    if (route.tryPass()) afterRoute(true);
    else route.wait(priority, afterRoute);
  }

  #watch(route: RouteGate, startedAt: number): ReportEnd {
    return (didWork) => {
      const now = this.#runtime.now();
      this.#loop.leave(now, startedAt);
      route.leave(now, didWork ? startedAt : undefined);
    };
  }
}
