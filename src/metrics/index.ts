export { collectMetrics, type MetricsOptions } from './collect.js';
export { logRefusals, type RefusalLogOptions, type RefusalRecord, type SummaryRecord } from './log.js';
export type { Source } from './sources.js';
