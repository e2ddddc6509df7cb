import { type StoreProbe, storeProbe } from '../server/store-probe.js';
import type { StoreErrorPolicy } from '../stores/call.js';
import { isLocal, type Store } from '../stores/store.js';
import type { StoreSummary } from './protocol.js';
import type { ShownRule } from './rules.js';
import { listOf } from './words.js';

const NAMES = new Map([
  ['memory', 'Memory'],
  ['redis', 'Redis'],
  ['postgres', 'PostgreSQL'],
  ['sqlite', 'SQLite'],
  ['durable-objects', 'Durable Objects'],
]);

const EFFECTS: Record<StoreErrorPolicy, string> = {
  deny: 'every request is refused, with status 503.',
  allow: 'every request passes, with no limit.',
  fallback: 'requests are still limited, but each process counts alone, so a client may get more than its limit.',
};

const probes = new WeakMap<Store, StoreProbe>();

/** The name that people know a store by. */
export function storeName(store: Store): string {
  const { kind } = store.status();
  return NAMES.get(kind) ?? kind;
}

/** Asks a store how it is doing. `rules` may include those of other stores. */
export async function summarizeStore(store: Store, rules: readonly ShownRule[]): Promise<StoreSummary> {
  const probe = probes.get(store) ?? storeProbe(store);
  probes.set(store, probe);
  const shared = !isLocal(store);
  const up = !shared || (await probe()).up;
  const usedBytes = up ? await store.usedBytes().catch(() => undefined) : undefined;
  const enforced = rules.filter(({ middleware, shadow }) => middleware.store === store && !shadow);
  return { name: storeName(store), shared, up, usedBytes, effects: up ? [] : effectsOn(enforced) };
}

function effectsOn(rules: readonly ShownRule[]): string[] {
  return Object.entries(EFFECTS).flatMap(([policy, effect]) => {
    const names = rules.filter(({ onStoreError }) => onStoreError === policy).map(({ label }) => label);
    return names.length === 0 ? [] : [`Under ${listOf(names)}, ${effect}`];
  });
}
