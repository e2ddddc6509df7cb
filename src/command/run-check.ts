import { HeadgateError, show } from '../common/errors.js';
import { plainEngine } from '../http/plain-request.js';
import type { RuleDescription } from '../http/rules/describe.js';
import type { Limit } from '../limits/limit.js';
import { describeOutage, describeRule, figure } from '../policy/describe.js';
import { loadFields } from '../policy/load.js';
import { toOptions } from '../policy/options.js';
import type { PolicyFields } from '../policy/schema.js';
import type { CheckFlags } from './check.js';
import { probeRedis } from './probe-redis.js';
import { parseRedisUrl } from './redis-url.js';
import { print } from './terminal.js';

/** Prints what the policy allows and how Redis did. Throws if either cannot be used. */
export async function runCheck({ policy, redis }: CheckFlags): Promise<void> {
  const fields = await loadFields(policy);
  const { rules } = plainEngine(toOptions(fields)).describe();
  print([
    `${policy} is valid.`,
    ...section('All rules', describeSettings(fields)),
    ...rules.flatMap((rule, at) =>
      section(`Rule ${rule.name}`, [
        ...describeRule(rule, fields.rules[at].key?.header),
        ...describeOutage(rule, 'Redis'),
      ]),
    ),
    ...section('Warnings', [...unlistedTiers(fields), ...rules.flatMap(unaffordable)]),
  ]);
  if (redis !== undefined) await checkRedis(redis, rules.flatMap(limitsOf));
}

async function checkRedis(url: string, limits: readonly Limit[]): Promise<void> {
  const target = parseRedisUrl(url);
  const where = target.description;
  const findings = await probeRedis(target, limits);
  const lines = findings.map(({ topic, verdict, detail }) => `${verdict.padEnd(9)}${topic.padEnd(12)}${detail}`);
  print(section(`Redis at ${where}`, lines));
  if (findings.some(({ verdict }) => verdict === 'failed')) {
    throw new HeadgateError('STORE_UNAVAILABLE', `The Redis at ${where} cannot be used.`);
  }
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : ['', title, ...lines.map((line) => `  ${line}`)];
}

function counted(count: number, one: string, many = `${one}s`): string {
  return `${figure(count)} ${count === 1 ? one : many}`;
}

const MAX_NAMED = 5;

function listed(ranges: readonly string[]): string {
  return ranges.length > 0 && ranges.length <= MAX_NAMED ? ranges.join(', ') : counted(ranges.length, 'address range');
}

function describeSettings(fields: PolicyFields): string[] {
  const { callers, exempt, refuse } = fields;
  return [
    describeAddress(fields),
    callers && `Callers are known by ${counted(callers.keys.length, 'key')}. Any other key is anonymous.`,
    exempt?.addresses && `Exempt: ${listed(exempt.addresses)}.`,
    exempt?.tokens && `Exempt: ${counted(exempt.tokens.length, 'service token')}.`,
    refuse && `Always refused: ${listed(refuse.addresses)}.`,
  ].filter((sentence) => sentence !== undefined);
}

function describeAddress({ trustProxy, proxyHeader = 'x-forwarded-for' }: PolicyFields): string {
  if (trustProxy === undefined) return "trustProxy is not set, so a client's address is the one that the server gives.";
  if (!trustProxy) return "A client's address is its connection's.";
  const proxies = Array.isArray(trustProxy)
    ? `proxies in ${listed(trustProxy)}`
    : counted(trustProxy, 'proxy', 'proxies');
  return `A client's address is read from ${proxyHeader}, behind ${proxies}.`;
}

/** Warns of tiers that no rule lists. A misspelt tier is valid, and its callers would get the default limit. */
function unlistedTiers({ callers, rules }: PolicyFields): string[] {
  const known = new Set(rules.flatMap(({ tiers = {} }) => Object.keys(tiers)));
  const unlisted = new Set(callers?.keys.flatMap(({ tier }) => (tier === undefined || known.has(tier) ? [] : [tier])));
  return [...unlisted].map((tier) => `A caller has the tier ${show(tier)}, which no rule lists. Check its spelling.`);
}

function unaffordable(rule: RuleDescription): string[] {
  const { name, cost } = rule;
  const never = limitsOf(rule).some(({ size, soft }) => !soft && size > 0 && typeof cost === 'number' && cost > size);
  return never ? [`Rule ${name} costs more than one of its limits holds, so that limit admits nothing.`] : [];
}

function limitsOf({ limit, tiers }: RuleDescription): Limit[] {
  return [limit, ...Object.values(tiers)].flatMap((limits) => (limits === 'function' ? [] : limits));
}
