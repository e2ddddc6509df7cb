import { createLimiter } from 'headgate';
import type { Case } from '../harness.js';
import { contest, type Entry } from '../redis-contest.js';
import { describe, ROOMY, type Traffic } from '../traffic.js';

const setUp: Entry['setUp'] = (store) => {
  const limiter = createLimiter({ name: 'api', store, limit: `${ROOMY}/1m`, lease: true });
  return (key) => limiter.consume(key);
};

function leased(traffic: Traffic, inFlight: number, atLeast: number): Case {
  const name = `leased, ${describe(traffic)}`;
  return contest({ name, wide: false, inFlight, traffic, stretch: 9, entries: [{ work: name, setUp, atLeast }] });
}

export default [
  leased({ keys: 1 }, 1, 50),
  leased({ keys: 1 }, 256, 8),
  leased({ keys: 10_000 }, 256, 4),
  leased({ keys: 1e6, skewed: true }, 256, 2),
] satisfies Case[];
