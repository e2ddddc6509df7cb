import { HeadgateError } from '../../common/errors.js';
import { identityHeaders, toOptions } from '../../policy/options.js';
import type { PolicyFields } from '../../policy/schema.js';
import { Caveats } from './caveats.js';
import { inTimeOrder } from './log/in-time-order.js';
import type { Log } from './log/log.js';
import type { Report } from './report/report.js';
import { Simulation } from './simulation.js';
import { withoutSlots } from './without-slots.js';

/** Options of {@link replay}. */
export interface ReplayOptions {
  /** How many endpoints and clients to list. */
  top: number;
  /** Whether the logs were written behind the proxies that the policy trusts. */
  forwarded?: boolean;
}

/** Runs the logs through the policy's rules, on the logs' own time. */
export async function replay(policy: PolicyFields, logs: readonly Log[], options: ReplayOptions): Promise<Report> {
  const { top, forwarded = false } = options;
  const { fields, notes } = withoutSlots(policy);
  const headers = [...identityHeaders(fields), ...(forwarded ? [proxyHeaderOf(fields)] : [])];
  const simulation = new Simulation(toOptions(fields), forwarded);
  const needsStatus = fields.rules.some(({ count = 'all' }) => count !== 'all');
  const caveats = new Caveats(headers, needsStatus, forwarded);
  let from: number | undefined;
  for await (const entries of inTimeOrder(logs, headers)) {
    from ??= entries[0].time;
    for (const entry of entries) {
      caveats.add(entry, simulation.now);
      simulation.decide(entry);
    }
    caveats.crowded ||= await simulation.isCrowded();
  }

  const { requests, refused, shadowRefused } = simulation.counts;
  return {
    requests,
    allowed: requests - refused,
    refused,
    skipped: logs.reduce((sum, { skipped }) => sum + skipped, 0),
    shadowRefused,
    garbled: caveats.garbled,
    late: caveats.late,
    from: new Date(from ?? 0).toISOString(),
    to: new Date(simulation.now).toISOString(),
    logs: logs.map(({ name }) => name),
    notes: [...notes, ...caveats.notes(logs, simulation)],
    rules: [...simulation.rules.values()].map((rule) => rule.report()),
    endpoints: simulation.endpoints.top(top),
    clients: simulation.clients.top(top),
    timeline: { stepMs: simulation.timeline.stepMs, steps: simulation.timeline.steps() },
  };
}

function proxyHeaderOf({ trustProxy, proxyHeader = 'x-forwarded-for' }: PolicyFields): string {
  if (trustProxy) return proxyHeader;
  const message = '--forwarded needs trustProxy in the policy: the number of proxies in front, or their ranges.';
  throw new HeadgateError('INVALID_OPTION', message, { option: '--forwarded' });
}
