import { HeadgateError, show } from '../../common/errors.js';
import type { Engine } from '../../http/engine.js';
import { type PlainRequest, plainEngine } from '../../http/plain-request.js';
import { limitsConcurrency, type RuleDescription } from '../../http/rules/describe.js';
import { isConcurrency } from '../../limits/concurrency.js';
import { toLimits } from '../../limits/spec.js';
import { loadPolicy } from '../../policy/index.js';
import type { Store } from '../../stores/store.js';
import { proxiesBeforeGateway } from './gateway.js';

/** An engine for the policy in `file`. Engines on one store share their counters, so a reload keeps them. */
export async function loadEngine(file: string, store: Store): Promise<Engine<PlainRequest>> {
  const policy = await loadPolicy(file);
  const engine = plainEngine({ ...policy, ...proxiesBeforeGateway(policy), store });
  for (const rule of engine.describe().rules) checkNeedsNoResponse(file, rule);
  if (toLimits(policy.preflight ?? 'unlimited').some(isConcurrency)) throw hasSlots(file, 'preflight');
  return engine;
}

function checkNeedsNoResponse(file: string, rule: RuleDescription): void {
  const { name, count } = rule;
  if (count !== 'all') {
    const message = `${file}: rule ${show(name)} has \`count: ${count}\`, which needs the response, and the service sees none. Remove \`count\`, or apply this rule with the middleware.`;
    throw new HeadgateError('INVALID_POLICY', message, { option: 'count', value: count });
  }
  if (limitsConcurrency(rule)) throw hasSlots(file, `rule ${show(name)}`);
}

function hasSlots(file: string, place: string): HeadgateError {
  const message = `${file}: ${place} has a concurrency limit, which needs to know when a request ends, and the service does not see that. Remove the limit, or apply this rule with the middleware.`;
  return new HeadgateError('INVALID_POLICY', message, { option: 'limit', value: 'concurrency' });
}
