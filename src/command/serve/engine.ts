import { HeadgateError, show } from '../../common/errors.js';
import type { Engine } from '../../http/engine.js';
import { type PlainRequest, plainEngine } from '../../http/plain-request.js';
import { loadPolicy } from '../../policy/index.js';
import type { Store } from '../../stores/store.js';
import { proxiesBeforeGateway } from './gateway.js';

/** An engine for the policy in `file`. Engines on one store share their counters, so a reload keeps them. */
export async function loadEngine(file: string, store: Store): Promise<Engine<PlainRequest>> {
  const policy = await loadPolicy(file);
  const engine = plainEngine({ ...policy, ...proxiesBeforeGateway(policy), store });
  const counting = engine.describe().rules.find(({ count }) => count !== 'all');
  if (counting === undefined) return engine;
  const message = `${file}: rule ${show(counting.name)} has \`count: ${counting.count}\`, which needs the response, and the service sees none. Remove \`count\`, or apply this rule with the middleware.`;
  throw new HeadgateError('INVALID_POLICY', message, { option: 'count', value: counting.count });
}
