import { Cache } from '../../common/cache.js';
import { detach } from '../../common/text.js';
import type { LazyContext } from '../request-context.js';
import type { RouteGate } from './route-gate.js';

const MAX_ENTRIES = 1000;
const MAX_PATH_LENGTH = 128;
/** A segment with a digit is taken for an id. */
const ID = /\/[^/\d]*\d[^/]*/g;
/** Where routes have no names, a shape has a gate of its own once it has been seen this often. */
const COMMON = 20;

/** Requests with one method, whose paths differ only in ids. */
interface Shape {
  gate: RouteGate;
  sightings: number;
}

/**
 * Finds the gate of a request's route. Asking a framework for the route can be slow, so its answer is kept for each
 * shape. Where it has no answer, each common shape counts as a route, and all the rare ones together as another.
 */
export class Routes {
  readonly #shapes = new Cache<Shape>(MAX_ENTRIES);
  readonly #named = new Cache<RouteGate>(MAX_ENTRIES);
  readonly #createGate: () => RouteGate;
  readonly #rare: RouteGate;

  constructor(createGate: () => RouteGate) {
    this.#createGate = createGate;
    this.#rare = createGate();
  }

  gateOf<Req>(context: LazyContext<Req>): RouteGate {
    const key = context.method + context.path.slice(0, MAX_PATH_LENGTH).replace(ID, '/0');
    let shape = this.#shapes.get(key);
    if (shape === undefined) {
      shape = { gate: this.#namedGate(context) ?? this.#rare, sightings: 0 };
      this.#shapes.set(detach(key), shape);
    }
    if (shape.gate === this.#rare && ++shape.sightings >= COMMON) shape.gate = this.#createGate();
    return shape.gate;
  }

  #namedGate<Req>({ reader, request, method }: LazyContext<Req>): RouteGate | undefined {
    const route = reader.route?.(request, method);
    // A catch-all route says nothing of what the application does with the request.
    if (route === undefined || route.includes('*')) return undefined;
    const name = `${method} ${route}`;
    const gate = this.#named.get(name) ?? this.#createGate();
    this.#named.set(name, gate);
    return gate;
  }
}
