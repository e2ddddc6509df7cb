import { decisionMetrics } from './decisions.js';
import type { Exporter } from './exporter.js';
import { sheddingMetrics } from './shedding.js';
import { slotMetrics } from './slots.js';
import { type Source, stopAll, type Watch } from './sources.js';
import { storeMetrics } from './stores.js';

/** Each of these defines a group of metrics, and gives the function that feeds them from a source. */
const GROUPS: readonly ((exporter: Exporter) => Watch)[] = [
  decisionMetrics,
  sheddingMetrics,
  slotMetrics,
  storeMetrics,
];

/** Adds sources to the metrics of one exporter. Returns the function that removes them again. */
export type Collector = (sources: readonly Source[]) => () => void;

/** Defines all of Headgate's metrics on `exporter`. A source that is added twice is counted once. */
export function createCollector(exporter: Exporter): Collector {
  const watches = GROUPS.map((define) => define(exporter));
  const watched = new WeakSet<Source>();
  const add = (source: Source): (() => void)[] => {
    if (watched.has(source)) return [];
    watched.add(source);
    return [...watches.map((watch) => watch(source)), () => watched.delete(source)];
  };
  return (sources) => stopAll(sources.flatMap(add));
}
