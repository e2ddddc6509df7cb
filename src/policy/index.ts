import { loadFields } from './load.js';
import { toOptions } from './options.js';
import type { Policy } from './policy.js';

export type { Policy };

/**
 * Reads a policy file, in YAML or JSON. It rejects with `INVALID_POLICY`, whose message has a line for each mistake
 * with its place and remedy. A policy that loads is one that `rateLimit` takes.
 *
 * @example
 * app.use(rateLimit({ ...(await loadPolicy('policy.yaml')), store }));
 */
export async function loadPolicy(file: string | URL): Promise<Policy> {
  return toOptions(await loadFields(file));
}
