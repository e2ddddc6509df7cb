import type { Batch, BatchResult } from '../remote/backend.js';

// A worker and an object exchange JSON. While a new version is being deployed, the two can run different releases.

/** The path that takes a batch. A change that an earlier release would misread needs a new one. */
export const BATCH_PATH = '/v1/batch';

/** The properties by which a limit set refers to things in its own process. */
const LOCAL_PROPERTIES = new Set(['store', 'fastPath']);

/** A message as JSON. Infinity, which JSON lacks, becomes `{ "number": "Infinity" }`. */
export function toJson(message: Batch | BatchResult): string {
  return JSON.stringify(message, (name, value) => {
    if (LOCAL_PROPERTIES.has(name)) return undefined;
    return typeof value === 'number' && !Number.isFinite(value) ? { number: String(value) } : value;
  });
}

/** The message that {@link toJson} was given. */
export function fromJson<Message extends Batch | BatchResult>(json: string): Message {
  return JSON.parse(json, (_, value) => (value?.number === undefined ? value : Number(value.number)));
}
