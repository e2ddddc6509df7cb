import type { MaybePromise } from '../common/maybe-promise.js';
import type { Store } from '../stores/store.js';
import type { Exporter, Sample } from './exporter.js';
import type { Watch } from './sources.js';

/** Gives the value for all the stores of one kind, or undefined if there is none. */
type Measure = (stores: Store[], kind: string) => MaybePromise<number | undefined>;

/** Defines the metrics of stores. Stores of one kind share their series, and a store in many limiters counts once. */
export function storeMetrics(exporter: Exporter): Watch {
  const watched = new Map<Store, { sources: number; stop: () => void }>();
  const byKind = (measure: Measure) => (): Promise<Sample[]> => samplesByKind([...watched.keys()], measure);

  exporter.observe({
    name: 'api.rate_limit.store.up',
    description: '1 while the store answers, else 0.',
    type: 'gauge',
    aggregator: 'min',
    read: byKind((stores) => Number(stores.every((store) => store.status().up))),
  });

  const errors = new Map<string, number>();
  exporter.observe({
    name: 'api.rate_limit.store.errors',
    description: 'Times that the store failed or timed out.',
    type: 'counter',
    unit: '{error}',
    read: byKind((_stores, kind) => errors.get(kind) ?? 0),
    reset: () => errors.clear(),
  });

  exporter.observe({
    name: 'api.rate_limit.store.keys',
    description: 'Keys held in this process. For a shared store, those of its fallback.',
    type: 'gauge',
    unit: '{key}',
    read: byKind((stores) => sum(stores.map((store) => store.status().keys))),
  });

  exporter.observe({
    name: 'api.rate_limit.store.used',
    description: "The space in use: a shared store's own figure, or an estimate for the memory store.",
    type: 'gauge',
    unit: 'By',
    aggregator: 'max',
    read: byKind(usedBytes),
  });

  return ({ store }) => {
    const { kind } = store.status();
    const countError = (): unknown => errors.set(kind, (errors.get(kind) ?? 0) + 1);
    const entry = watched.get(store) ?? { sources: 0, stop: store.on('error', countError) };
    watched.set(store, entry);
    entry.sources++;
    return () => {
      if (--entry.sources > 0) return;
      entry.stop();
      watched.delete(store);
    };
  };
}

async function samplesByKind(stores: Store[], measure: Measure): Promise<Sample[]> {
  const kindOf = (store: Store): string => store.status().kind;
  const samples = [...new Set(stores.map(kindOf))].map(async (kind) => {
    const ofKind = stores.filter((store) => kindOf(store) === kind);
    const value = await measure(ofKind, kind);
    return value === undefined ? [] : [{ labels: { store: kind }, value }];
  });
  return (await Promise.all(samples)).flat();
}

async function usedBytes(stores: Store[], kind: string): Promise<number | undefined> {
  // A store that is down has no figure. That must not fail the other metrics, which report the outage.
  const answers = await Promise.allSettled(stores.map(async (store) => store.usedBytes()));
  const bytes = answers
    .flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []))
    .filter(Number.isFinite);
  if (bytes.length === 0) return undefined;
  // Two shared stores may be on one server and give the same figure, so only memory stores add up.
  return kind === 'memory' ? sum(bytes) : Math.max(...bytes);
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
