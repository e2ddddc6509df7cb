import { spread } from '../../common/text.js';
import type { Claim } from '../call.js';
import type { Backend, Batch, BatchResult } from '../remote/backend.js';
import { type Remedies, withRemedy } from '../remote/remedies.js';
import { loadWaitUntil, type ObjectNamespace, type WaitUntil } from './platform.js';
import { BATCH_PATH, fromJson, toJson } from './wire.js';

// Which object holds a key, and that object's name, are a stored format. docs/cloudflare.md describes it.
const FORMAT_VERSION = 1;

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
    void loadWaitUntil().then((waitUntil) => {
      this.#waitUntil = waitUntil;
    });
  }

  /** It ignores the limiter, so that all of one client's limits are decided in one step. */
  shardOf({ key }: Claim): number {
    return spread(key) % this.objects;
  }

  async execute(batch: Batch, signal: AbortSignal): Promise<BatchResult> {
    const { namespace } = this;
    const name = `${this.prefix}v${FORMAT_VERSION}:${this.objects}:${batch.shard}`;
    try {
      // A stub belongs to one request, and stays broken after an error. So each batch gets a new one.
      const stub = namespace.get(namespace.idFromName(name) as never);
      const init = { method: 'POST', body: toJson(batch), signal };
      const response = await stub.fetch(`https://headgate.invalid${BATCH_PATH}`, init);
      const text = await response.text();
      if (response.status !== 200 || !text.startsWith('{"time":')) {
        throw new Error(`the object answered ${response.status}, and is not a RateLimitObject of this release`);
      }
      return fromJson(text);
    } catch (error) {
      throw withRemedy(error, REMEDIES);
    }
  }

  waitUntil(work: Promise<void>): void {
    this.#waitUntil?.(work);
  }
}
