export { loadPolicy } from './load.js';
export type { Policy } from './options.js';
