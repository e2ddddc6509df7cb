import type { Emitter, Listener } from './emitter.js';
import { oneOf } from './options.js';

const STORE_EVENTS = ['down', 'up', 'error'] as const;

/** The `on` method of a limiter or a middleware: it adds the listener to the store or to `own`, by the event's name. */
export function listen<Events, Name extends keyof Events>(
  own: Emitter<Events>,
  store: { on(name: (typeof STORE_EVENTS)[number], listener: Listener<unknown>): () => void },
  name: Name,
  listener: Listener<Events[Name]>,
): () => void {
  oneOf('event', name, [...own.names, ...STORE_EVENTS]);
  const storeEvent = STORE_EVENTS.find((each) => each === name);
  return storeEvent === undefined ? own.on(name, listener) : store.on(storeEvent, listener as Listener<unknown>);
}
