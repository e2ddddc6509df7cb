import { HeadgateError, invalid } from '../common/errors.js';
import { checkOptions } from '../common/options.js';
import { toNamedStore, toPolicy } from '../limiter/limit-set.js';
import type { Store } from '../stores/store.js';
import { toExempt, toRefused, type VisitTest } from './identity/access-lists.js';
import { addressKeyer } from './identity/address.js';
import { addressFinder } from './identity/proxy.js';
import type { Reader } from './reader.js';
import type { Site } from './request-context.js';
import type { Checker } from './request-decision.js';
import { toStyles } from './response/headers.js';
import { RULE_OPTIONS, toRespond } from './rules/options.js';
import { Rule } from './rules/rule.js';
import { RuleBook } from './rules/rule-set.js';
import type { MiddlewareOptions, RateLimitOptions, RuleList, RuleOptions } from './types.js';
import { optionalFunction, toList } from './user-input.js';

const MIDDLEWARE_OPTIONS = [
  'store',
  'identify',
  'trustProxy',
  'proxyHeader',
  'address',
  'ipv6Prefix',
  'exempt',
  'refuse',
  'preflight',
  'headers',
];
const LIST_OPTIONS = ['name', 'rules', 'skip', 'onStoreError', 'respond'];

/** A middleware's options, checked and made ready. */
export interface Setup<Req, Res> extends Checker<Req>, Site<Req> {
  readonly name: string;
  readonly store: Store;
  readonly book: RuleBook<Req, Res>;
  /** Makes a list of rules for this middleware. `option` names the list in errors. */
  toRules(option: string, list: unknown): Rule<Req, Res>[];
  /** Every tier that a rule lists. */
  readonly tiers: ReadonlySet<string>;
  readonly address: MiddlewareOptions<Req>['address'];
  readonly identify: MiddlewareOptions<Req>['identify'];
  /** The `skip` beside `rules`. */
  readonly skip: RuleList<Req, Res>['skip'];
  readonly isRefused: VisitTest<Req> | undefined;
  readonly isExempt: VisitTest<Req> | undefined;
}

/** Does all the work that needs no request. Wrong options throw here. */
export function toSetup<Req, Res>(options: RateLimitOptions<Req, Res>, reader: Reader<Req>): Setup<Req, Res> {
  if (options instanceof Promise) throw invalid('INVALID_OPTION', 'options', options, 'It is a promise: await it.');
  const list = typeof options === 'object' && options !== null && 'rules' in options ? options : undefined;
  const known = [...(list === undefined ? RULE_OPTIONS : LIST_OPTIONS), ...MIDDLEWARE_OPTIONS];
  checkOptions(list === undefined ? 'rateLimit' : 'rateLimit with `rules`', options, known);
  const { name, store } = toNamedStore('middleware', options);
  const toRules = ruleReader(options, name, store);
  const rules = list === undefined ? [loneRule(options, name, store)] : toRules('rules', list.rules);
  return {
    name,
    store,
    reader,
    toRules,
    origin: {},
    ...withRules(rules),
    styles: toStyles(options.headers),
    respond: toRespond(options.respond),
    identify: optionalFunction('identify', options.identify),
    skip: optionalFunction('skip', list?.skip),
    address: optionalFunction('address', options.address),
    findAddress: addressFinder(options, reader),
    keyAddress: addressKeyer(options.ipv6Prefix),
    isRefused: toRefused(options),
    isExempt: toExempt(options),
  };
}

/** The part of a set-up that follows from its rules. */
export function withRules<Req, Res>(
  rules: readonly Rule<Req, Res>[],
): Pick<Setup<Req, Res>, 'book' | 'tiers' | 'hasCost' | 'hasRule'> {
  return {
    book: new RuleBook(rules),
    tiers: new Set(rules.flatMap(({ tiers }) => [...tiers.keys()])),
    hasCost: rules.some(({ cost }) => cost !== undefined),
    hasRule: (wanted) => rules.some(({ name }) => name === wanted),
  };
}

/** A middleware's name with no slash, which separates it from its rules' names in the store. */
function storedName(name: string): string {
  return name.replace(/[%/]/g, encodeURIComponent);
}

function loneRule<Req, Res>(options: RateLimitOptions<Req, Res>, name: string, store: Store): Rule<Req, Res> {
  const fields = Object.fromEntries(Object.entries(options).filter(([option]) => RULE_OPTIONS.includes(option)));
  const setting = { store, preflight: options.preflight, storedName: (): string => storedName(name) };
  return new Rule({ ...fields, name } as RuleOptions<Req, Res>, setting);
}

function ruleReader<Req, Res>(
  { onStoreError, preflight }: RateLimitOptions<Req, Res>,
  name: string,
  store: Store,
): Setup<Req, Res>['toRules'] {
  const policy = toPolicy(onStoreError);
  const setting = { store, preflight, storedName: (rule: string): string => `${storedName(name)}/${rule}` };
  return (option, list) =>
    toList(option, list, "[{ name: 'api', limit: '100/1m' }]").map((each, index) => {
      try {
        checkOptions('A rule', each, RULE_OPTIONS);
        const rule = each as RuleOptions<Req, Res>;
        return new Rule({ ...rule, onStoreError: rule.onStoreError ?? policy }, setting);
      } catch (error) {
        if (!(error instanceof HeadgateError)) throw error;
        const details = { option: `${option}[${index}].${error.option}`, value: error.value };
        throw new HeadgateError(error.code, `${option}[${index}]: ${error.message}`, details);
      }
    });
}
