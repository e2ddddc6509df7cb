import type { Exporter, Sample } from './exporter.js';
import { isMiddleware, type Source, type Watch } from './sources.js';

/** Defines the metric of concurrency limits. It is read from the stores, so it adds nothing to a decision. */
export function slotMetrics(exporter: Exporter): Watch {
  const sources = new Set<Source>();
  exporter.observe({
    name: 'api.rate_limit.slots.held',
    description: 'Slots of concurrency limits that this process holds.',
    type: 'gauge',
    unit: '{slot}',
    read: () => joinEqualLabels([...sources]),
  });

  return (source) => {
    sources.add(source);
    return () => void sources.delete(source);
  };
}

/** Sources with one name share a series. If they also share a store, they hold the same slots, which count once. */
function joinEqualLabels(sources: readonly Source[]): Sample[] {
  const series = new Map<string, { labels: Sample['labels']; byStore: Map<unknown, number> }>();
  for (const source of sources) {
    for (const { labels, value } of samplesOf(source)) {
      const id = JSON.stringify(labels);
      const byStore = series.get(id)?.byStore ?? new Map();
      series.set(id, { labels, byStore: byStore.set(source.store, value) });
    }
  }
  return [...series.values()].map(({ labels, byStore }) => ({
    labels,
    value: [...byStore.values()].reduce((sum, value) => sum + value),
  }));
}

function samplesOf(source: Source): Sample[] {
  const { name, rules } = isMiddleware(source)
    ? source.describe()
    : { name: source.name, rules: [{ name: source.name, heldSlots: source.store.heldSlots().get(source.name) }] };
  return rules.flatMap((rule) =>
    rule.heldSlots === undefined ? [] : { labels: { limiter: name, rule: rule.name }, value: rule.heldSlots },
  );
}
