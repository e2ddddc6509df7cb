import { setMaxListeners } from 'node:events';
import { isNot } from '../../common/errors.js';
import type { Obstacle } from '../remote/backend.js';
import type { Driver, Slot } from './drivers/driver.js';
import { type IoRedis, ioRedisDriver } from './drivers/ioredis.js';
import { type NodeRedis, nodeRedisDriver } from './drivers/node-redis.js';
import { messageOf } from './faults.js';
import { Reconnector } from './reconnector.js';

/** A client of ioredis, iovalkey or node-redis: single, Sentinel or Cluster. Loose, so that every version of them fits. */
export type RedisClient =
  { readonly status: string; evalsha: unknown } | { readonly isOpen: boolean; evalSha: unknown };

const CLOSED: Obstacle = { reason: 'the client is closed, or connect() was never called', starting: false };
const NEVER_ANSWERED: Obstacle = { reason: 'no answer to the first command', starting: true };

/** The events after which a client may be ready or closed. node-redis's Cluster client has the last two. */
const STATE_EVENTS = ['ready', 'end', 'connect', 'disconnect'];

/** Follows the state of one client. Stores that share a client share this too, and so add their listeners once. */
export class Connection {
  readonly reconnector: Reconnector;
  #hasConnected: boolean;
  #lastError = '';
  readonly #waiting = new Set<() => void>();

  constructor(readonly driver: Driver) {
    const { events } = driver;
    this.reconnector = new Reconnector(driver);
    this.#hasConnected = events !== undefined && driver.state() === 'ready';
    // This listener also keeps a lost connection from ending the process, as an unheard 'error' would.
    events?.on('error', (error) => {
      this.#lastError = `: ${messageOf(error)}`;
    });
    // A connection that has just been made has not been silent yet.
    events?.on('ready', () => this.reconnector.onAnswer(undefined));
    for (const event of STATE_EVENTS) events?.on(event, () => this.#refresh());
  }

  /** Why Redis cannot be expected to answer now, or undefined. */
  obstacle(): Obstacle | undefined {
    // Some versions of node-redis become ready without an event. The store calls this often while calls wait.
    this.#refresh();
    const state = this.driver.state();
    if (state === 'ready') return this.#hasConnected ? undefined : NEVER_ANSWERED;
    if (state === 'closed') return CLOSED;
    return { reason: `the client is not connected${this.#lastError}`, starting: !this.#hasConnected };
  }

  /** Notes that the server for `slot` has answered over a usable connection. */
  onAnswer(slot: Slot): void {
    this.#hasConnected = true;
    this.reconnector.onAnswer(slot);
  }

  /** Calls `listener` once, when the client is next found ready or closed. */
  afterConnecting(listener: () => void): void {
    this.#waiting.add(listener);
  }

  /** Resolves when the client is ready. Rejects if it is closed, or when `signal` fires. */
  async ready(signal: AbortSignal): Promise<void> {
    this.driver.start?.();
    while (this.driver.state() === 'connecting') {
      signal.throwIfAborted();
      await this.#nextChange(signal);
    }
    if (this.driver.state() === 'closed') throw new Error(CLOSED.reason);
  }

  #nextChange(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal.removeEventListener('abort', wake);
        resolve();
      };
      this.#waiting.add(wake);
      // A shard's batches share one signal, and there can be more of them than Node allows without a warning.
      setMaxListeners(0, signal);
      signal.addEventListener('abort', wake);
    });
  }

  #refresh(): void {
    const state = this.driver.state();
    if (state === 'connecting') return;
    if (state === 'ready' && this.driver.events !== undefined) {
      this.#hasConnected = true;
      this.#lastError = '';
    }
    const listeners = [...this.#waiting];
    this.#waiting.clear();
    for (const listener of listeners) listener();
  }
}

const connections = new WeakMap<object, Connection>();

/** The connection over a user's client. */
export function connectionTo(client: RedisClient): Connection {
  const connection = connections.get(client) ?? new Connection(driverFor(client));
  connections.set(client, connection);
  return connection;
}

function driverFor(client: unknown): Driver {
  const { status, evalsha, isOpen, evalSha } = (client ?? {}) as Partial<IoRedis & NodeRedis>;
  if (typeof status === 'string' && typeof evalsha === 'function') return ioRedisDriver(client as IoRedis);
  if (typeof isOpen === 'boolean' && typeof evalSha === 'function') return nodeRedisDriver(client as NodeRedis);
  const remedy =
    'Pass such a client itself, not its URL or its promise. For any other client, pass sendCommand instead.';
  throw isNot('INVALID_OPTION', 'client', client, 'a client of ioredis, iovalkey or node-redis', remedy);
}
