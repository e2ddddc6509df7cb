import {
  type CallOptions,
  concurrency,
  consumeAll,
  createLimiter,
  type Limiter,
  type LimitSpec,
  type Store,
} from 'headgate';
import { startCluster } from '../../test/support/cluster.js';
import { type Case, concurrently, ensure } from '../harness.js';
import { type Call, type Contest, contest, type Entry, type Rival } from '../redis-contest.js';
import { type Peer, peersOn, type Setup, sortedSetsOn } from '../redis-peers.js';
import { ALGORITHMS, type AlgorithmName, describe, keyOf, ROOMY, type Traffic, WINDOW_MS } from '../traffic.js';

const limiterOn = (store: Store, limit: LimitSpec = `${ROOMY}/1m`, name = 'api'): Limiter =>
  createLimiter({ name, store, limit });

function admitting(work: string, limit: LimitSpec, atLeast?: number, onIoRedis?: number): Entry {
  const setUp = (store: Store): Call => {
    const limiter = limiterOn(store, limit);
    return (key) => limiter.consume(key);
  };
  return { work, setUp, atLeast, onIoRedis };
}

const USUAL = { keys: 10_000 };
const MAIN: AlgorithmName[] = ['sliding window', 'token bucket'];
const OTHERS: AlgorithmName[] = ['fixed window', 'sliding counter', 'calendar quota'];

function algorithms(names: AlgorithmName[], inFlight: number, wide: boolean): Case {
  const entries = names.map((name) => {
    const atLeast = inFlight === 1 ? 0.9 : name === 'sliding window' ? 2 : 2.5;
    return admitting(name, ALGORITHMS[name](ROOMY), atLeast, inFlight === 1 ? undefined : 3);
  });
  return contest({ name: names.join(', '), wide, inFlight, traffic: USUAL, entries });
}

function situation(name: string, traffic: Traffic | undefined, atLeast: number, start?: Contest['start']): Case {
  const entries = MAIN.map((each) => admitting(`${each}, ${name}`, ALGORITHMS[each](ROOMY), atLeast));
  return contest({ name, inFlight: 256, traffic, entries, start });
}

/** One of our calls beside the peers doing the same job with `counters` counters. */
function job(
  work: string,
  atLeast: number,
  setUp: Entry['setUp'],
  counters: number,
  theirs: (...peers: Peer[]) => Call | Promise<Call>,
  points = ROOMY,
): Case {
  const rivals = async (setups: Setup[]): Promise<Rival[]> => {
    const sets = await Promise.all(Array.from({ length: counters }, () => peersOn(setups, points)));
    return Promise.all(
      sets[0].map(async (peer, index) => ({ ...peer, hit: await theirs(...sets.map((set) => set[index])) })),
    );
  };
  return contest({ name: work, inFlight: 256, traffic: USUAL, entries: [{ work, setUp, atLeast }], rivals });
}

/** Calls `hit` for each of the usual keys, `times` over, and then gives `next`. */
async function primed(hit: Call, times: number, next = hit): Promise<Call> {
  await concurrently(256, (serial) => hit(keyOf(serial % USUAL.keys)))(USUAL.keys * times);
  return next;
}

const together =
  (...peers: Peer[]): Call =>
  (key) =>
    Promise.all(peers.map(({ hit }) => hit(key)));

const peek: Entry['setUp'] = (store) => {
  const limiter = limiterOn(store);
  return primed(
    (key) => limiter.consume(key),
    1,
    (key) => limiter.peek(key),
  );
};

const refund: Entry['setUp'] = (store) => {
  const limiter = limiterOn(store);
  return async (key) => limiter.refund(await limiter.consume(key));
};

const settle: Entry['setUp'] = (store) => {
  const limiter = limiterOn(store);
  return async (key) => limiter.settle(await limiter.consume(key), 2);
};

/** Taking and releasing a slot may cost two and a half of these. */
const PLAIN = admitting('a plain decision', `${ROOMY}/1m`);

const takeAndRelease: Entry['setUp'] = (store) => {
  const limiter = limiterOn(store, concurrency({ limit: 5 }));
  return async (key) => limiter.release(await limiter.consume(key));
};

const waitWithRoom: Entry['setUp'] = (store) => {
  const limiter = limiterOn(store);
  return (key) => limiter.wait(key);
};

const twoLimiters: Entry['setUp'] = (store) => {
  const [user, team] = [limiterOn(store, undefined, 'user'), limiterOn(store, undefined, 'team')];
  return (key) =>
    consumeAll([
      { limiter: user, key },
      { limiter: team, key: 'team' },
    ]);
};

const tiers: Entry['setUp'] = (store) => {
  const limiter = limiterOn(store);
  const options: CallOptions[] = [1, 2, 3].map((tier) => ({ limit: `${ROOMY * tier}/1m` }));
  return (key) => limiter.consume(key, options[key.length % 3]);
};

const withBlocks: Entry['setUp'] = async (store) => {
  const limiter = limiterOn(store);
  await limiter.block('somebody else', '1h');
  return (key) => limiter.consume(key);
};

const fullHistories: Entry['setUp'] = async (store, storeAt) => {
  // An hour's window, so that the histories stay full while the others take their turns.
  const limit = `${ROOMY}/1h`;
  const windowMs = WINDOW_MS * 60;
  let time = Date.now() - windowMs;
  const past = limiterOn(
    storeAt(() => time),
    limit,
  );
  for (; time < Date.now(); time += windowMs / 64) await primed((key) => past.consume(key), 1);
  const limiter = limiterOn(store, limit);
  return (key) => limiter.consume(key);
};

const refusals: Entry['setUp'] = async (store) => {
  const limiter = limiterOn(store, '5/1m');
  const hit = await primed((key) => limiter.consume(key), 6);
  ensure(!(await limiter.peek(keyOf(0))).allowed, 'the keys to be out of quota');
  return hit;
};

const threePrimaries: Contest['start'] = async () => {
  const { ports, stop } = await startCluster();
  return { port: ports[0], cluster: true, stop };
};

const threeLimits = [`${ROOMY}/1m`, `${ROOMY}/1h`, `${ROOMY}/1d`];

export default [
  ...[32, 256, 1].map((inFlight) => algorithms(MAIN, inFlight, false)),
  ...[32, 256, 1].map((inFlight) => algorithms(OTHERS, inFlight, true)),
  ...[32, 256].map((inFlight) =>
    contest({
      name: 'exact log',
      inFlight,
      traffic: USUAL,
      entries: [admitting('exact log', ALGORITHMS['exact log'](ROOMY), 2)],
      rivals: (setups) => sortedSetsOn(setups, ROOMY),
    }),
  ),
  situation('one hot key', { keys: 1 }, 4),
  ...[{ keys: 1e6 }, { keys: 1e6, skewed: true }].map((traffic) => situation(describe(traffic), traffic, 2)),
  situation('new keys', undefined, 2),
  situation('three Cluster primaries', USUAL, 1.5, threePrimaries),
  job('full histories', 2, fullHistories, 1, ({ hit }) => hit),
  job('refusals', 2, refusals, 1, ({ hit }) => primed(hit, 6), 5),
  job('three limits at once', 4, admitting('', threeLimits).setUp, 3, together),
  job(
    'consumeAll over two limiters',
    2,
    twoLimiters,
    2,
    (user, team) => (key) => Promise.all([user.hit(key), team.hit('team')]),
  ),
  job('per-call limits, three tiers', 2, tiers, 1, ({ hit }) => hit),
  job('while another key is blocked', 2, withBlocks, 1, ({ hit }) => hit),
  job('peek', 2, peek, 1, (peer) => primed(peer.hit, 1, peer.peek)),
  job('consume, then refund', 2, refund, 1, (peer) => (key) => peer.hit(key).then(() => peer.giveBack(key))),
  job('consume, then settle', 2, settle, 1, (peer) => (key) => peer.hit(key).then(() => peer.hit(key))),
  contest({
    name: 'take and release a slot',
    inFlight: 256,
    traffic: USUAL,
    entries: [PLAIN, { work: 'take and release a slot', setUp: takeAndRelease, against: PLAIN, atLeast: 0.4 }],
  }),
  job('wait, with room', 2, waitWithRoom, 1, ({ hit }) => hit),
] satisfies Case[];
