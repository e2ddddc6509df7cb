import type { Block } from '../call.js';
import type { Batch, BatchResult, BlockQuery } from '../remote/backend.js';

// A worker and an object exchange JSON. While a new version is being deployed, the two can run different releases.

/** What each path of an object takes and gives. A change that an earlier release would misread needs a new path. */
export interface Paths {
  '/v1/batch': { request: Batch; response: BatchResult };
  '/v1/blocks': { request: BlocksRequest; response: BlocksPage };
}

/** Asks an object for a page of its blocks. `after` is `''` for the first. */
export interface BlocksRequest extends Omit<BlockQuery, 'signal'> {
  readonly after: string;
}

/** Some blocks, and the `after` of the next page if there is one. */
export interface BlocksPage {
  readonly blocks: readonly Block[];
  readonly next: string | undefined;
}

/** The type of an object's responses. It tells them from those of another class, which was bound by mistake. */
export const CONTENT_TYPE = 'application/vnd.headgate+json';

/** The properties by which a limit set refers to things in its own process. */
const LOCAL_PROPERTIES = new Set(['store', 'base', 'fastPath']);

/** A message as JSON. Infinity, which JSON lacks, becomes `{ "number": "Infinity" }`. */
export function toJson(message: object): string {
  return JSON.stringify(message, (name, value) => {
    if (LOCAL_PROPERTIES.has(name)) return undefined;
    return typeof value === 'number' && !Number.isFinite(value) ? { number: String(value) } : value;
  });
}

/** The message that {@link toJson} was given. */
export function fromJson<Message>(json: string): Message {
  return JSON.parse(json, (_, value) => (value?.number === undefined ? value : Number(value.number)));
}
