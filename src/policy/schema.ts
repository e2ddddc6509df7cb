import * as z from 'zod';
import { parseDuration } from '../common/duration.js';
import { toRanges } from '../http/identity/ranges.js';
import { toHeaderStyles } from '../http/response/headers.js';
import { toMethods } from '../http/rules/methods.js';
import { toPattern } from '../http/rules/path-pattern.js';
import { checkedString, choice, headerName, name, readBy, sha256 } from './fields.js';
import { duration, limits, units } from './limit-schema.js';

const pattern = checkedString((text) => toPattern('path', text)).describe(
  'A whole path, with :param for any one segment and a final /* for anything below.',
);
const method = checkedString((text) => toMethods([text]));
const ranges = z.array(
  checkedString((text) => toRanges('range', [text])).describe(
    'An address, a range such as 10.0.0.0/8, loopback, private or linklocal.',
  ),
);
const dimension = choice(['method', 'route']);
const blockTime = duration.pipe(checkedString((text) => parseDuration('lockout', text)));

const onStoreError = choice(['fallback', 'allow', 'deny']).describe(
  'What decides while the store cannot: the same limits in each process (the default), pass all, or pass none.',
);
const respond = z
  .union([z.string(), z.record(z.string(), z.unknown())], 'Write text, or a mapping to send as JSON.')
  .describe("A refusal's body: text, or a mapping to send as JSON.");

const rule = z
  .strictObject({
    name: name.describe("Names the rule's counters, and shows in headers. By default, its methods and paths."),
    limit: limits,
    tiers: z.record(name, limits).describe("Limits by the caller's tier. default is for known callers of other tiers."),
    cost: units.describe('The units that a request uses. 1 by default.'),
    key: z
      .strictObject({ header: headerName }, 'Write { header: NAME }, or leave it out to count by caller or address.')
      .describe("Counts by a header's value. Without the header: by the caller's id, else by address."),
    per: z
      .union([dimension, z.array(dimension)], 'Write method, route, or [method, route].')
      .describe('Keeps a separate counter for each method, each route, or both.'),
    methods: z.array(method).min(1).describe('The methods covered; all by default. GET covers HEAD.'),
    paths: z.array(pattern).min(1).describe('The paths covered, in any spelling; all by default.'),
    except: z.array(pattern).describe('Paths left out, only when spelt exactly so.'),
    count: choice(['all', 'failures', 'successes']).describe('Which responses stay charged. all by default.'),
    lockout: z
      .union([blockTime, z.array(blockTime)], 'Write a duration such as 15m, or a list of them.')
      .describe('Block times for the first, second, … offence. The last repeats.'),
    shadow: z.boolean().describe('Counts and reports, but refuses nothing.'),
    lease: z.boolean().describe("Admits a busy client's requests from quota taken ahead, with no round trip."),
    onStoreError,
    respond,
  })
  .partial()
  .extend({ limit: limits })
  // Without this, zod would write `limit` as optional in the JSON Schema, because the field is preprocessed.
  .meta({ required: ['limit'] });

const caller = z.strictObject({
  id: z
    .union([z.string().min(1), z.int()], 'Write a name or a whole number.')
    .describe('What its requests count under.'),
  tier: name.optional(),
  sha256,
});

const callers = z.strictObject({
  header: headerName.optional().describe('The header that carries the key. x-api-key by default.'),
  keys: z.array(caller),
});

const exempt = z.strictObject({
  addresses: ranges.optional(),
  tokens: z.array(z.strictObject({ sha256 }, 'Write { sha256: DIGEST }, never the token itself.')).optional(),
  header: headerName.optional().describe('The header that carries a token. x-service-token by default.'),
});

const HEADERS_REMEDY = 'Write false, or a list such as [legacy, draft-8].';
const headers = z
  .union([z.literal(false), z.array(choice(['legacy', 'draft-6', 'draft-7', 'draft-8', 'draft-12']))], HEADERS_REMEDY)
  .transform(readBy((styles) => (toHeaderStyles(styles) === undefined ? false : styles)));

const trustProxy = z.union(
  [z.int().min(0), z.literal(false), ranges],
  'Write the number of proxies in front, a list of their ranges, or false. Trusting every proxy would let a client choose its address.',
);

/** What a policy file may hold. Parsing with it also builds the limits. */
export const policySchema = z
  .strictObject({
    $schema: z.string().describe('Where an editor finds this schema.'),
    name: name.describe('In one store, the same name means the same counters. policy by default.'),
    trustProxy: trustProxy.describe('The number of proxies in front, or their ranges; false for none.'),
    proxyHeader: headerName.describe('The header that those proxies write. x-forwarded-for by default.'),
    ipv6Prefix: z
      .int()
      .min(1)
      .max(128)
      .describe('The leading bits of an IPv6 address that make one client. 56 by default.'),
    callers: callers.describe(
      'Known callers, by the digests of their API keys. A key that is not listed is anonymous.',
    ),
    exempt: exempt.describe('Addresses and services that no rule applies to.'),
    refuse: z.strictObject({ addresses: ranges }).describe('Addresses that get 403.'),
    preflight: limits.describe("The limit on CORS preflights. By default, each rule's own."),
    headers: headers.describe('legacy and at most one draft, or false. [legacy, draft-8] by default.'),
    onStoreError,
    respond,
  })
  .partial()
  .extend({
    rules: z
      .array(rule, 'Write a list of one rule or more, such as [{ limit: 100/1m }].')
      .min(1)
      .describe('All rules that cover a request make one all-or-nothing decision.'),
  })
  .meta({ title: 'Headgate policy' });

/** A policy file's fields, checked, with its limits built. */
export type PolicyFields = z.output<typeof policySchema>;
