import { checkFunction, oneOf } from './options.js';

/** Hears of an event. What it returns is ignored, and what it throws is logged once. */
export type Listener<Event> = (event: Event) => unknown;

/** Typed events whose listeners cannot fail the call that they hear of. */
export class Emitter<Events> {
  /** False until somebody listens, so that a hot path can skip making its event. */
  listening = false;
  readonly names: readonly (keyof Events & string)[];
  readonly #listeners = new Map<keyof Events, readonly Listener<never>[]>();
  readonly #failed = new WeakSet<Listener<never>>();

  constructor(names: readonly (keyof Events & string)[]) {
    this.names = names;
  }

  /** Adds a listener, and returns the function that removes it. */
  on<Name extends keyof Events>(name: Name, listener: Listener<Events[Name]>): () => void {
    oneOf('event', name, this.names);
    checkFunction('listener', listener);
    // Wrapped, so that a function added twice is removed one at a time.
    const added: Listener<Events[Name]> = (event) => listener(event);
    this.#replace(name, (listeners) => [...listeners, added]);
    return () => this.#replace(name, (listeners) => listeners.filter((each) => each !== added));
  }

  /** Whether anybody listens for one event. */
  has(name: keyof Events): boolean {
    return this.listening && this.#listeners.has(name);
  }

  emit<Name extends keyof Events>(name: Name, event: Events[Name]): void {
    const listeners = this.#listeners.get(name);
    if (listeners === undefined) return;
    for (const listener of listeners) {
      try {
        const result = listener(event as never);
        if (result instanceof Promise) result.catch((error) => this.#report(listener, error));
      } catch (error) {
        this.#report(listener, error);
      }
    }
  }

  #replace(name: keyof Events, change: (listeners: readonly Listener<never>[]) => Listener<never>[]): void {
    const listeners = change(this.#listeners.get(name) ?? []);
    if (listeners.length > 0) this.#listeners.set(name, listeners);
    else this.#listeners.delete(name);
    this.listening = this.#listeners.size > 0;
  }

  #report(listener: Listener<never>, error: unknown): void {
    if (this.#failed.has(listener)) return;
    this.#failed.add(listener);
    console.error('headgate: a listener threw; its later errors are not logged.', error);
  }
}
