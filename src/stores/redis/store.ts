import type { Clock } from '../../common/clock.js';
import type { Listener } from '../../common/emitter.js';
import type { MaybePromise } from '../../common/maybe-promise.js';
import type { Claim, LimitSet, Store, StoreEvents, StoreResult, StoreStatus } from '../store.js';
import type { Call } from './batch.js';
import type { Connection } from './connection.js';
import { Fallback } from './fallback.js';
import { Health, type StoreLogger, unavailable } from './health.js';
import { HASH_TAGS, Keyspace, shardOf } from './keys.js';
import { Lane } from './lane.js';
import { Refusals } from './refusals.js';
import { MEMORY_SCRIPT } from './script.js';
import { setTimeout } from './timers.js';

/** The store's options, checked. */
export interface RedisSettings {
  prefix: string;
  timeoutMs: number;
  processes: number;
  logger: StoreLogger;
  clock?: Clock;
}

/** The store on Redis: a lane for each shard, with remembered refusals in front and a fallback behind. */
export class RedisStore implements Store {
  readonly fallback: Fallback;
  readonly shardOf: ((key: string) => number) | undefined;
  readonly #connection: Connection;
  readonly #timeoutMs: number;
  readonly #health: Health;
  readonly #refusals: Refusals;
  readonly #lanes: Lane[];

  constructor(connection: Connection, { prefix, timeoutMs, processes, logger, clock }: RedisSettings) {
    this.#connection = connection;
    this.#timeoutMs = timeoutMs;
    this.#health = new Health(logger);
    this.#refusals = new Refusals(clock);
    this.fallback = new Fallback(processes, this.#refusals, clock);
    this.shardOf = connection.sharded ? shardOf : undefined;
    const context = { connection, timeoutMs, clock, health: this.#health, refusals: this.#refusals };
    this.#lanes = (connection.sharded ? HASH_TAGS : [undefined]).map(
      (tag) => new Lane(context, new Keyspace(prefix, tag)),
    );
  }

  on<Name extends keyof StoreEvents>(name: Name, listener: Listener<StoreEvents[Name]>): () => void {
    return this.#health.events.on(name, listener);
  }

  status(): StoreStatus {
    return { kind: 'redis', up: this.#health.up, keys: this.fallback.memory.status().keys };
  }

  async usedBytes(): Promise<number> {
    const trouble =
      this.#lanes.find(({ breaker }) => breaker.error)?.breaker.error ?? this.#connection.obstacle()?.reason;
    if (trouble !== undefined) throw typeof trouble === 'string' ? unavailable(trouble) : trouble;
    const asking = this.#lanes.map(({ keyspace }) => this.#connection.eval(MEMORY_SCRIPT, [keyspace.probe], []));
    const late = new Promise<never>((_, reject) => setTimeout(reject, this.#timeoutMs, 'no answer in time').unref());
    const answers = await Promise.race([Promise.all(asking), late]).catch((cause) =>
      Promise.reject(unavailable(cause)),
    );
    const byServer = new Map(answers as [id: string, bytes: number][]);
    return [...byServer.values()].reduce((sum, bytes) => sum + Number(bytes), 0);
  }

  decide(claims: readonly Claim[], charge: boolean): MaybePromise<readonly StoreResult[]> {
    const lane = this.#laneOf(claims[0].key);
    if (!charge) return lane.send('peek', claims);
    // While Redis is down the policy decides, even if it is to allow.
    if (!this.#refusals.knows(claims) || lane.breaker.error !== undefined) return lane.send('consume', claims);
    return this.#refusals.answer(claims) ?? this.#refusals.askOnce(claims, () => lane.send('consume', claims));
  }

  expectsRefusal(claims: readonly Claim[]): boolean {
    return this.#refusals.suspectAmong(claims) !== undefined;
  }

  glance(claims: readonly Claim[]): Promise<readonly StoreResult[]> {
    return this.#refusals.glance(claims, () => this.#laneOf(claims[0].key).send('peek', claims));
  }

  async adjust(claim: Claim, cost: number, clearAt: readonly number[]): Promise<void> {
    await this.#change('adjust', claim, [cost, ...clearAt]);
  }

  async reset(limitSet: LimitSet, key: string): Promise<void> {
    await this.#change('reset', { limitSet, key, cost: 0 });
    this.fallback.memory.reset(limitSet, key);
  }

  async block(limitSet: LimitSet, key: string, durationMs: number): Promise<void> {
    await this.#change('block', { limitSet, key, cost: 0 }, [durationMs]);
  }

  #change(op: Call['op'], claim: Claim, operands?: readonly number[]): Promise<unknown> {
    this.#refusals.doubt(claim);
    return this.#laneOf(claim.key).send(op, [claim], operands);
  }

  #laneOf(key: string): Lane {
    return this.#lanes[this.shardOf === undefined ? 0 : this.shardOf(key)];
  }
}
