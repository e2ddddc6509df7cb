import { HeadgateError, show } from '../../common/errors.js';
import type { Engine } from '../../http/engine.js';
import { type PlainRequest, plainEngine } from '../../http/plain-request.js';
import { limitsConcurrency, type RuleDescription } from '../../http/rules/describe.js';
import { loadPolicy } from '../../policy/index.js';
import type { Store } from '../../stores/store.js';
import { proxiesBeforeGateway } from './gateway.js';

/** An engine for the policy in `file`. Engines on one store share their counters, so a reload keeps them. */
export async function loadEngine(file: string, store: Store): Promise<Engine<PlainRequest>> {
  const policy = await loadPolicy(file);
  const engine = plainEngine({ ...policy, ...proxiesBeforeGateway(policy), store });
  for (const rule of engine.describe().rules) checkNeedsNoResponse(file, rule);
  return engine;
}

function checkNeedsNoResponse(file: string, rule: RuleDescription): void {
  const { name, count } = rule;
  if (count !== 'all') {
    const message = `${file}: rule ${show(name)} has \`count: ${count}\`, which needs the response, and the service sees none. Remove \`count\`, or apply this rule with the middleware.`;
    throw new HeadgateError('INVALID_POLICY', message, { option: 'count', value: count });
  }
  if (limitsConcurrency(rule)) {
    const message = `${file}: rule ${show(name)} has a concurrency limit, which needs to know when a request ends, and the service does not see that. Remove the limit, or apply this rule with the middleware.`;
    throw new HeadgateError('INVALID_POLICY', message, { option: 'limit', value: 'concurrency' });
  }
}
