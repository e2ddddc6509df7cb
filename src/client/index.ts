export type { Fetch } from './call.js';
export { createFetch } from './fetch.js';
export type { CallInfo, FetchOptions, RetryEvent } from './options.js';
