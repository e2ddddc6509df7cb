import { parseDuration } from '../../common/duration.js';
import { invalid } from '../../common/errors.js';
import { oneOf, toName } from '../../common/options.js';
import type { Dimension, Respond, RuleOptions } from '../types.js';
import { toFilledList, toList } from '../user-input.js';
import { toMethods } from './methods.js';
import { type Pattern, toPattern } from './path-pattern.js';

/** The names that a rule takes. */
export const RULE_OPTIONS = [
  'name',
  'limit',
  'tiers',
  'cost',
  'key',
  'per',
  'methods',
  'paths',
  'except',
  'skip',
  'count',
  'lockout',
  'shadow',
  'lease',
  'onStoreError',
  'respond',
];

/** Which requests a rule covers, checked. */
export interface Scope {
  readonly methods: readonly string[] | undefined;
  readonly paths: readonly Pattern[] | undefined;
  readonly except: readonly Pattern[];
}

/** Reads `methods`, `paths` and `except`. */
export function toScope({ methods, paths, except = [] }: Pick<RuleOptions, 'methods' | 'paths' | 'except'>): Scope {
  return {
    methods: methods === undefined ? undefined : toMethods(methods),
    paths:
      paths === undefined
        ? undefined
        : toFilledList('paths', paths, "['/api/*']").map((each) => toPattern('paths', each)),
    except: toList('except', except, "['/health']").map((each) => toPattern('except', each)),
  };
}

const MAX_MADE_NAME = 200;

/** A rule's name. One made from its scope stays the same when rules are reordered, and so do its counters. */
export function toRuleName(name: unknown, { methods, paths }: Scope): string {
  if (name !== undefined) return toName('name', name);
  const parts = [methods?.join(','), paths?.map(({ text }) => text).join(',')];
  return parts.filter(Boolean).join(' ').slice(0, MAX_MADE_NAME) || 'default';
}

/** Reads `per`. */
export function toDimensions(per: unknown = []): Dimension[] {
  return [per].flat().map((each) => oneOf('per', each, ['method', 'route']));
}

/** Reads `lockout`, into milliseconds. */
export function toLockout(lockout: unknown = []): number[] {
  return [lockout].flat().map((each) => parseDuration('lockout', each));
}

/** Reads `tiers`, into its entries. */
export function toTierEntries(tiers: unknown = {}): [tier: string, limit: unknown][] {
  if (Object.prototype.toString.call(tiers) !== '[object Object]') {
    throw invalid('INVALID_OPTION', 'tiers', tiers, "Pass an object of limits by tier, such as { pro: '1000/1h' }.");
  }
  return Object.entries(tiers as object).map(([tier, limit]) => [toName("a tier's name", tier), limit]);
}

/** Reads `respond`, into a function. */
export function toRespond<Req>(respond: RuleOptions<Req>['respond']): Respond<Req> | undefined {
  if (respond === undefined || typeof respond === 'function') return respond;
  if (typeof respond === 'string' || (typeof respond === 'object' && respond !== null)) return () => respond;
  throw invalid('INVALID_OPTION', 'respond', respond, 'Pass a function, text, or an object to send as JSON.');
}
