import type { RequestCounts } from '../counts.js';
import type { RankingRow } from '../ranking.js';
import type { Step } from '../timeline.js';

/** What a replay found. `--json` prints it as it is, so its fields are public. */
export interface Report extends RequestCounts {
  allowed: number;
  /** Unreadable lines. They are not among `requests`. */
  skipped: number;
  /** Requests with no readable method and path. */
  garbled: number;
  /** Requests too far out of order to be moved, which were decided at a later time than their own. */
  late: number;
  /** The first request's time and the last one's, in ISO 8601. */
  from: string;
  to: string;
  logs: string[];
  rules: RuleReport[];
  /** The most refused, then the busiest. */
  endpoints: RankingRow[];
  clients: RankingRow[];
  timeline: { stepMs: number; steps: Step[] };
  /** What a reader should know before trusting the figures. */
  notes: string[];
}

/** What one rule did. A request that several rules refuse counts for each. */
export interface RuleReport {
  name: string;
  shadow: boolean;
  /** The requests that it covered. */
  requests: number;
  /** Those that it refused, or as a shadow would have. */
  refused: number;
  /** One for each limit that a request came under. */
  usage: LimitUsage[];
}

/** How much of one limit the callers asked for, counting what was refused as well. */
export interface LimitUsage {
  /** The limit, in words. */
  limit: string;
  tier: string | undefined;
  size: number;
  /** The size at which this limit would have refused nobody. */
  peak: number;
  /** When the peak was first reached, in ISO 8601, and by whose request. */
  peakAt: string;
  peakClient: string;
  /** The sizes that are enough for half, 90% and 99% of the requests. */
  p50: number;
  p90: number;
  p99: number;
}
