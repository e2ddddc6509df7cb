import { checkFunction, toName } from '../../common/options.js';
import type { Store } from '../store.js';
import type { Backend } from './backend.js';
import { type SharedStoreOptions, toRemoteSettings } from './options.js';
import { RemoteStore } from './store.js';

export type {
  AdjustCall,
  BackfillCall,
  Block,
  BlockCall,
  Call,
  Claim,
  DecideCall,
  LimitResult,
  LimitSet,
  ResetCall,
  SlotCall,
  StoreResult,
} from '../call.js';
export { type AppliedBatch, applyBatch, type RowWrite, type StoredRows } from '../rows/apply-batch.js';
export { blocksInRows, type RangeReader, type RowRange } from '../rows/blocks.js';
export { rowKeysOf } from '../rows/keys.js';
export {
  type Backend,
  type Batch,
  type BatchResult,
  type BlockQuery,
  type Obstacle,
  ShardsChanged,
} from './backend.js';
export type { StoreLogger } from './health.js';
export type { SharedStoreOptions };

/** Options of {@link remoteStore}. */
export interface RemoteStoreOptions extends SharedStoreOptions {
  backend: Backend;
}

/**
 * Makes a shared store from your own backend. It adds batching, timeouts, the fallback, events and metrics.
 *
 * @example
 * const store = remoteStore({ backend: { kind: 'mysql', execute } });
 */
export function remoteStore(options: RemoteStoreOptions): Store {
  const settings = toRemoteSettings('remoteStore', options, ['backend']);
  const { backend } = options;
  checkFunction('backend.execute', backend?.execute);
  toName('backend.kind', backend.kind);
  return new RemoteStore(backend, settings);
}
