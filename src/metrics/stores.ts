import type { Store, StoreStatus } from '../stores/store.js';
import type { Family, Sample } from './family.js';

type Kind = StoreStatus['kind'];

/** The metrics of the stores in use. Those of one kind share their series. */
export class StoreMetrics {
  readonly #stores = new Map<Store, { users: number; stop: () => void }>();
  readonly #errors = new Map<Kind, number>();

  /** Reports on `store`, once however many limiters share it. Returns the function that undoes this call. */
  watch(store: Store): () => void {
    const { kind } = store.status();
    const countError = (): unknown => this.#errors.set(kind, (this.#errors.get(kind) ?? 0) + 1);
    const watched = this.#stores.get(store) ?? { users: 0, stop: store.on('error', countError) };
    this.#stores.set(store, watched);
    watched.users++;
    return () => {
      if (--watched.users > 0) return;
      watched.stop();
      this.#stores.delete(store);
    };
  }

  families(): Family[] {
    return [
      {
        name: 'api_rate_limit_store_up',
        help: '1 while the store answers, else 0.',
        type: 'gauge',
        aggregator: 'min',
        samples: () => this.#byKind((stores) => Number(stores.every((store) => store.status().up))),
      },
      {
        name: 'api_rate_limit_store_errors_total',
        help: 'Times that the store failed or timed out.',
        type: 'counter',
        samples: () => this.#byKind((_stores, kind) => this.#errors.get(kind) ?? 0),
        reset: () => this.#errors.clear(),
      },
      {
        name: 'api_rate_limit_store_keys',
        help: "Keys held in this process. On Redis, the fallback's.",
        type: 'gauge',
        samples: () => this.#byKind((stores) => sum(stores.map((store) => store.status().keys))),
      },
      {
        name: 'api_rate_limit_store_used_bytes',
        help: "Memory in use: Redis's own figure, or an estimate for the memory store.",
        type: 'gauge',
        aggregator: 'max',
        samples: () => this.#byKind(usedBytes),
      },
    ];
  }

  /** One sample for each kind of store that `measure` has a value for. */
  async #byKind(measure: (stores: Store[], kind: Kind) => number | Promise<number | undefined>): Promise<Sample[]> {
    const samples: Sample[] = [];
    for (const kind of ['memory', 'redis'] as const) {
      const stores = [...this.#stores.keys()].filter((store) => store.status().kind === kind);
      const value = stores.length > 0 ? await measure(stores, kind) : undefined;
      if (value !== undefined) samples.push({ labels: { store: kind }, value });
    }
    return samples;
  }
}

async function usedBytes(stores: Store[], kind: Kind): Promise<number | undefined> {
  // A Redis that is down has no figure, and must not fail the scrape that reports it.
  const answers = await Promise.allSettled(stores.map((store) => store.usedBytes()));
  const bytes = answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []));
  if (bytes.length === 0) return undefined;
  // Redis stores may share a server, so their figures do not add up.
  return kind === 'redis' ? Math.max(...bytes) : sum(bytes);
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
