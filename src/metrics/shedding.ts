import type { Shed } from '../http/response/refusal.js';
import { PRIORITIES } from '../http/shed/queue.js';
import type { Exporter } from './exporter.js';
import { LabelledCounts } from './labelled-counts.js';
import { isMiddleware, type Watch } from './sources.js';

const BOTTLENECKS: readonly Shed['bottleneck'][] = ['event-loop', 'route'];

/** Defines the metric of load shedding. */
export function sheddingMetrics(exporter: Exporter): Watch {
  const shed = new LabelledCounts(BOTTLENECKS.length);
  exporter.observe({
    name: 'api.rate_limit.shed',
    description: 'Requests refused because the process could not keep up.',
    type: 'counter',
    unit: '{request}',
    read: () =>
      [...shed].flatMap(([limiter, priority, counts]) =>
        BOTTLENECKS.map((bottleneck, at) => ({ labels: { limiter, priority, bottleneck }, value: counts[at] })),
      ),
    reset: () => shed.clear(),
  });

  return (source) => {
    if (!isMiddleware(source) || source.describe().shed === undefined) return () => {};
    // The series start at 0, so that Prometheus sees the first shed request as an increase.
    for (const priority of PRIORITIES) shed.row(source.describe().name, priority);
    return source.on('refusal', (event) => {
      if (event.shed) shed.row(event.name, event.shed.priority)[BOTTLENECKS.indexOf(event.shed.bottleneck)]++;
    });
  };
}
