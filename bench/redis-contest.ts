import type { Store } from 'headgate';
import { redisStore } from 'headgate/redis';
import { startRedis } from '../test/support/redis.js';
import { type Case, concurrently, type Row, rates, versus } from './harness.js';
import { connectAll, type Peer, peersOn, type Setup } from './redis-peers.js';
import { keyOf, ROOMY, SEQUENCE_MASK, sequence, type Traffic } from './traffic.js';

/** One call for a key. */
export type Call = (key: string) => Promise<unknown>;
export type Rival = Pick<Peer, 'name' | 'family' | 'hit'>;

/** One of our set-ups at some work. */
export interface Entry {
  work: string;
  /** `store` is new, and `storeAt` gives one with the same keys and another clock. */
  setUp(store: Store, storeAt: (clock: () => number) => Store): Call | Promise<Call>;
  atLeast?: number;
  /** The target against the peers on ioredis alone. */
  onIoRedis?: number;
  /** Another entry of the contest, which this one is compared with in place of the peers. */
  against?: Entry;
}

export interface Contest {
  name: string;
  wide?: boolean;
  inFlight: number;
  /** Every call has a new key unless this is given. */
  traffic?: Traffic;
  entries: Entry[];
  /** How many times longer than usual our rounds are. */
  stretch?: number;
  rivals?(setups: Setup[]): Promise<Rival[]>;
  start?(): Promise<{ port: number; cluster?: boolean; stop(): Promise<void> }>;
}

/** Times each entry, on ioredis and on node-redis with their default options, beside every peer set-up. */
export function contest({ name, wide = true, inFlight, traffic, entries, stretch, rivals, start }: Contest): Case {
  const run = async (): Promise<Row[]> => {
    const server = await (start?.() ?? startRedis());
    const setups = await connectAll(server.port, 'cluster' in server);
    const peers = await (rivals?.(setups) ?? peersOn(setups, ROOMY));
    const ours: { entry: Entry; family: string; hit: Call }[] = [];
    for (const entry of entries) {
      for (const { family, client } of [setups[0], setups[2]]) {
        const options = { client, prefix: `headgate${ours.length}:`, timeout: '10s' };
        const store = redisStore(options);
        store.on('error', () => process.exit(1));
        const hit = await entry.setUp(store, (clock) => redisStore({ ...options, clock }));
        ours.push({ entry, family, hit });
      }
    }
    const keys = traffic && sequence(traffic);
    const key = keys ? (serial: number) => keys[serial & SEQUENCE_MASK] : keyOf;
    const subjects = [...ours, ...peers].map(({ hit }, index) => ({
      name,
      stretch: index < ours.length ? stretch : 1,
      run: concurrently(inFlight, (serial) => hit(key(serial))),
    }));
    const measured = await rates(subjects);
    await server.stop();

    const theirs = peers.map((peer, index) => ({ ...peer, value: measured[ours.length + index] }));
    const named = (some: typeof theirs): Row['peer'][] => some.map(({ name, value }) => ({ name, value }));
    return ours.flatMap(({ entry, family }, index) => {
      const work = `${entry.work}, ${inFlight} in flight, ${family}`;
      const own = ours.findIndex((other) => other.entry === entry.against && other.family === family);
      const others = own < 0 ? named(theirs) : [{ name: ours[own].entry.work, value: measured[own] }];
      const rows = [versus(work, measured[index], others, entry.atLeast)];
      if (family !== 'ioredis' || entry.onIoRedis === undefined) return rows;
      const onIoRedis = named(theirs.filter((peer) => peer.family === 'ioredis'));
      return [...rows, versus(`${work} for all`, measured[index], onIoRedis, entry.onIoRedis)];
    });
  };
  return { name: `${name}, ${inFlight} in flight`, wide, run };
}
