import { resolve } from 'node:path';

// The copy is built in .cache/next, and takes Headgate's dependencies from the checkout's node_modules.
export default { turbopack: { root: resolve(import.meta.dirname, '../..') }, experimental: { cpus: 1 } };
