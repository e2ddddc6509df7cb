import { Cache } from '../../common/cache.js';
import type { LazyContext } from '../request-context.js';
import type { RouteGate } from './route-gate.js';

const MAX_ENTRIES = 1000;
const MAX_PATH_LENGTH = 200;
const [SLASH, QUERY, ZERO, NINE] = [...'/?09'].map((character) => character.charCodeAt(0));
/** Where routes have no names, a shape has a gate of its own once it has been seen this often. */
const COMMON = 20;

/** Requests with one method, whose paths differ only in ids. */
interface Shape {
  gate: RouteGate;
  sightings: number;
}

/**
 * A hash of the method and the path, in which each segment with a digit is taken for an id and left out. Building
 * a string would cost several times as much. Two shapes with the same hash only share a gate.
 */
function shapeOf(method: string, target: string): number {
  const end = Math.min(target.length, MAX_PATH_LENGTH);
  let hash = method.length * 31 + (method.charCodeAt(0) | 0);
  let hashAtSlash = hash;
  let isId = false;
  for (let at = 0; at < end; at++) {
    const code = target.charCodeAt(at);
    if (code === QUERY) break;
    if (code === SLASH) isId = false;
    else if (code >= ZERO && code <= NINE) isId = true;
    hash = isId ? hashAtSlash + 1 : Math.imul(hash ^ code, 0x01000193);
    if (code === SLASH) hashAtSlash = hash;
  }
  // V8 keeps an integer of this size without allocating.
  return hash & 0x3fffffff;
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
    const key = shapeOf(context.method, context.reader.target(context.request));
    let shape = this.#shapes.get(key);
    if (shape === undefined) {
      shape = { gate: this.#namedGate(context) ?? this.#rare, sightings: 0 };
      this.#shapes.set(key, shape);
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
