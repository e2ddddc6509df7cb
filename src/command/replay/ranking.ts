import { detach } from '../../common/text.js';
import { TopKeys } from '../../common/top-keys.js';
import { count, type Fate, noCounts, type RequestCounts } from './counts.js';

/** The counts of one client or endpoint. */
export interface RankingRow extends RequestCounts {
  name: string;
}

const MAX_NAMES = 30_000;
const MAX_NAME_LENGTH = 200;
/** Used only to choose which names to forget: one refusal counts for more than all the requests of an ordinary client. */
const REFUSAL_WEIGHT = 2 ** 20;

const weightOf = ({ requests, refused, shadowRefused }: RequestCounts): number =>
  (refused + shadowRefused) * REFUSAL_WEIGHT + requests;

const byRank = (one: RequestCounts, other: RequestCounts): number =>
  other.refused - one.refused || other.shadowRefused - one.shadowRefused || other.requests - one.requests;

/** Counts requests by client or by endpoint, in bounded memory. */
export class Ranking {
  readonly #names: TopKeys<RequestCounts>;

  constructor(maxNames = MAX_NAMES) {
    this.#names = new TopKeys(maxNames, weightOf);
  }

  /** False once a name has been forgotten. The counts are then lower bounds. */
  get exact(): boolean {
    return this.#names.exact;
  }

  add(name: string, fate: Fate): void {
    const short = name.length > MAX_NAME_LENGTH ? detach(`${name.slice(0, MAX_NAME_LENGTH)}…`) : name;
    count(this.#names.get(short) ?? this.#names.add(short, noCounts()), fate);
  }

  /** The most refused, then the busiest. */
  top(length: number): RankingRow[] {
    return this.#names.top(length, byRank).map(([name, counts]) => ({ name, ...counts }));
  }
}
