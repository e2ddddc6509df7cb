import { detach } from '../../common/text.js';
import { type Counts, count, type Fate, noCounts } from './counts.js';

/** One name's counts. */
export interface TallyRow extends Counts {
  name: string;
}

const MAX_NAMES = 30_000;
const MAX_NAME_LENGTH = 200;
/** Only for choosing whom to forget: a refusal outweighs the requests of any ordinary client. */
const REFUSAL_WEIGHT = 2 ** 20;

const weightOf = ({ requests, refused, shadowRefused }: Counts): number =>
  (refused + shadowRefused) * REFUSAL_WEIGHT + requests;

const byRank = (one: Counts, other: Counts): number =>
  other.refused - one.refused || other.shadowRefused - one.shadowRefused || other.requests - one.requests;

/** Counts by client or by endpoint, in bounded memory: when full, it forgets the half that matter least. */
export class Tally {
  /** False once a name has been forgotten. The counts are then lower bounds. */
  exact = true;
  #byName = new Map<string, Counts>();

  constructor(private readonly mostNames = MAX_NAMES) {}

  add(name: string, fate: Fate): void {
    const short = name.length > MAX_NAME_LENGTH ? detach(`${name.slice(0, MAX_NAME_LENGTH)}…`) : name;
    let counts = this.#byName.get(short);
    if (counts === undefined) {
      if (this.#byName.size >= this.mostNames) this.#forgetHalf();
      counts = noCounts();
      this.#byName.set(short, counts);
    }
    count(counts, fate);
  }

  /** The most refused, then the busiest. */
  top(length: number): TallyRow[] {
    const ranked = [...this.#byName].sort(([, one], [, other]) => byRank(one, other));
    return ranked.slice(0, length).map(([name, counts]) => ({ name, ...counts }));
  }

  #forgetHalf(): void {
    const weights = new Float64Array(this.#byName.size);
    let index = 0;
    for (const counts of this.#byName.values()) weights[index++] = weightOf(counts);
    const median = weights.sort()[weights.length >> 1];
    const kept = new Map<string, Counts>();
    this.#byName.forEach((counts, name) => {
      if (weightOf(counts) > median) kept.set(name, counts);
    });
    this.#byName = kept;
    this.exact = false;
  }
}
