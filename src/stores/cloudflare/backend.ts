import { spread } from '../../common/text.js';
import type { Block, Claim } from '../call.js';
import type { Backend, Batch, BatchResult, BlockQuery } from '../remote/backend.js';
import { type Remedies, withRemedy } from '../remote/remedies.js';
import { importWaitUntil, type ObjectNamespace, type WaitUntil } from './platform.js';
import { CONTENT_TYPE, fromJson, type Paths, toJson } from './wire.js';

// Which object holds a key, and that object's name, are a stored format. docs/cloudflare.md describes it.
const FORMAT_VERSION = 1;

/** A request on Workers may wait for six connections at a time. */
const OBJECTS_AT_ONCE = 6;

const REMEDIES: Remedies = [
  [/SQL is not enabled|not backed by SQLite/, 'List the class under `new_sqlite_classes`, not `new_classes`.'],
  [/does not export a fetch|is not a RateLimitObject/, 'Pass a namespace whose class is `RateLimitObject`.'],
  [/overloaded/, 'One key is busier than an object can serve, or the store needs more `objects`.'],
];

/** Sends each batch to the Durable Object that holds its keys. */
export class DurableObjectBackend implements Backend {
  readonly kind = 'durable-objects';
  readonly label = 'The Durable Object store';
  #waitUntil: WaitUntil | undefined;

  constructor(
    private readonly namespace: ObjectNamespace,
    private readonly prefix: string,
    private readonly objects: number,
  ) {
    void this.#loadWaitUntil();
  }

  /** It ignores the limiter, so that all of one client's limits are decided in one step. */
  shardOf({ key }: Claim): number {
    return spread(key) % this.objects;
  }

  execute(batch: Batch, signal: AbortSignal): Promise<BatchResult> {
    return this.#send(batch.shard, '/v1/batch', batch, signal);
  }

  async *blocks({ names, time, signal }: BlockQuery): AsyncIterable<Block[]> {
    const unread = Array.from({ length: this.objects }, (_, shard) => ({ shard, after: '' }));
    while (unread.length > 0) {
      const pages = unread.splice(0, OBJECTS_AT_ONCE).map(async ({ shard, after }) => {
        const { blocks, next } = await this.#send(shard, '/v1/blocks', { names, time, after }, signal);
        if (next !== undefined) unread.push({ shard, after: next });
        return blocks;
      });
      yield (await Promise.all(pages)).flat();
    }
  }

  waitUntil(work: Promise<void>): void {
    if (this.#waitUntil !== undefined) this.#waitUntil(work);
    else void this.#loadWaitUntil().then((waitUntil) => waitUntil(work));
  }

  async #loadWaitUntil(): Promise<WaitUntil> {
    this.#waitUntil = await importWaitUntil();
    return this.#waitUntil;
  }

  async #send<Path extends keyof Paths>(
    shard: number,
    path: Path,
    message: Paths[Path]['request'],
    signal: AbortSignal,
  ): Promise<Paths[Path]['response']> {
    const { namespace } = this;
    const name = `${this.prefix}v${FORMAT_VERSION}:${this.objects}:${shard}`;
    try {
      // A stub belongs to one request, and stays broken after an error. So each message gets a new one.
      const stub = namespace.get(namespace.idFromName(name) as never);
      const response = await stub.fetch(`https://headgate.invalid${path}`, {
        method: 'POST',
        body: toJson(message),
        signal,
      });
      const text = await response.text();
      if (response.headers.get('content-type') !== CONTENT_TYPE)
        throw new Error('the object is not a RateLimitObject of this release');
      return fromJson(text);
    } catch (error) {
      throw withRemedy(error, REMEDIES);
    }
  }
}
