import { Emitter } from '../common/emitter.js';
import { HeadgateError, invalid } from '../common/errors.js';
import { checkOptions } from '../common/options.js';
import { toNamedStore, toPolicy } from '../limiter/limit-set.js';
import type { Store } from '../stores/store.js';
import type { RateLimitEvents } from './events.js';
import { type RequestTest, toExempt, toRefused } from './identity/access-lists.js';
import { addressKeyer } from './identity/address.js';
import { addressFinder, missingAddress } from './identity/proxy.js';
import { type Recognition, recognizer } from './identity/recognize.js';
import type { Reader } from './reader.js';
import type { ContextSettings } from './request-context.js';
import { type HeaderStyles, toHeaderStyles } from './response/headers.js';
import { RULE_OPTIONS, toRespond } from './rules/options.js';
import { Rule } from './rules/rule.js';
import { RuleSet } from './rules/rule-set.js';
import { type Shedding, toShedding } from './shed/index.js';
import type { MiddlewareOptions, RateLimitOptions, Respond, RuleList, RuleOptions } from './types.js';
import { optionalFunction, toList } from './user-input.js';
import { createInspector, type Inspector } from './warnings.js';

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
  'shed',
];
const LIST_OPTIONS = ['name', 'rules', 'skip', 'onStoreError', 'respond'];

/** A middleware's options, checked and made ready. */
export interface EngineSettings<Req, Res> extends ContextSettings<Req> {
  /** Tells one middleware from another. The engines of a middleware's routes share it. */
  readonly id: symbol;
  readonly name: string;
  readonly store: Store;
  readonly events: Emitter<RateLimitEvents>;
  readonly ruleSet: RuleSet<Req, Res>;
  /** Makes a list of rules for this middleware. `option` names the list in errors. */
  toRules(option: string, list: unknown): Rule<Req, Res>[];
  readonly styles: HeaderStyles | undefined;
  readonly respond: Respond<Req> | undefined;
  readonly address: MiddlewareOptions<Req>['address'];
  readonly identify: MiddlewareOptions<Req>['identify'];
  /** The `skip` beside `rules`. */
  readonly skip: RuleList<Req, Res>['skip'];
  readonly inspect: Inspector<Req, Res> | undefined;
  readonly shedding: Shedding<Req> | undefined;
  readonly isRefused: RequestTest<Req> | undefined;
  readonly isExempt: RequestTest<Req> | undefined;
  readonly recognize: (text: string) => Promise<Recognition>;
}

/** Does all the work that needs no request. Wrong options throw here. */
export function toSettings<Req, Res>(
  options: RateLimitOptions<Req, Res>,
  reader: Reader<Req>,
): EngineSettings<Req, Res> {
  if (options instanceof Promise) throw invalid('INVALID_OPTION', 'options', options, 'It is a promise: await it.');
  const list = typeof options === 'object' && options !== null && 'rules' in options ? options : undefined;
  const known = [...(list === undefined ? RULE_OPTIONS : LIST_OPTIONS), ...MIDDLEWARE_OPTIONS];
  checkOptions(list === undefined ? 'rateLimit' : 'rateLimit with `rules`', options, known);
  const { name, store } = toNamedStore('middleware', options);
  const toRules = ruleReader(options, name, store);
  const onlySheds = list === undefined && options.shed !== undefined && !Object.keys(options).some(needsLimit);
  const rules = onlySheds || list ? toRules('rules', list ? list.rules : []) : [loneRule(options, name, store)];
  // Shedding counts no clients, so a platform that has no addresses need not be told where to find them.
  const needsAddress = !onlySheds || options.exempt?.addresses !== undefined || options.refuse !== undefined;
  const hasSource = reader.peer !== undefined || options.trustProxy !== undefined || options.address !== undefined;
  const keyAddress = addressKeyer(options.ipv6Prefix);
  return {
    id: Symbol(name),
    name,
    store,
    events: new Emitter<RateLimitEvents>(['decision', 'refusal', 'shadow', 'settle']),
    reader,
    toRules,
    ruleSet: new RuleSet(rules),
    styles: toHeaderStyles(options.headers),
    respond: toRespond(options.respond),
    identify: optionalFunction('identify', options.identify),
    skip: optionalFunction('skip', list?.skip),
    address: optionalFunction('address', options.address),
    findAddress: needsAddress || hasSource ? addressFinder(options, reader) : (): undefined => undefined,
    onMissingAddress: needsAddress ? missingAddress(options, reader) : { unsupported(): void {}, warn(): void {} },
    // Requests that are given as data come from no framework, so there is no use of one to check.
    inspect: reader.givenAddress === undefined ? createInspector<Req, Res>(name, store) : undefined,
    keyAddress,
    shedding: toShedding(options.shed),
    isRefused: toRefused(options),
    isExempt: toExempt(options),
    recognize: recognizer(options, { reader, keyAddress }),
  };
}

/** Whether an option makes sense only in a rule, which must have a limit. */
function needsLimit(option: string): boolean {
  return RULE_OPTIONS.includes(option) && option !== 'name' && option !== 'respond';
}

/** A middleware's name with its slashes escaped, because in the store a slash separates it from a rule's name. */
function storedName(name: string): string {
  return name.replace(/[%/]/g, encodeURIComponent);
}

function loneRule<Req, Res>(options: RateLimitOptions<Req, Res>, name: string, store: Store): Rule<Req, Res> {
  const fields = Object.fromEntries(Object.entries(options).filter(([option]) => RULE_OPTIONS.includes(option)));
  const owner = { store, preflight: options.preflight, storedName: (): string => storedName(name) };
  return new Rule({ ...fields, name } as RuleOptions<Req, Res>, owner);
}

function ruleReader<Req, Res>(
  { onStoreError, preflight }: MiddlewareOptions<Req> & Pick<RuleOptions, 'onStoreError'>,
  name: string,
  store: Store,
): EngineSettings<Req, Res>['toRules'] {
  const policy = toPolicy(onStoreError);
  const owner = { store, preflight, storedName: (rule: string): string => `${storedName(name)}/${rule}` };
  return (option, list) =>
    toList(option, list, "[{ name: 'api', limit: '100/1m' }]").map((each, index) => {
      try {
        checkOptions('A rule', each, RULE_OPTIONS);
        const rule = each as RuleOptions<Req, Res>;
        return new Rule({ ...rule, onStoreError: rule.onStoreError ?? policy }, owner);
      } catch (error) {
        if (!(error instanceof HeadgateError)) throw error;
        const details = { option: `${option}[${index}].${error.option}`, value: error.value };
        throw new HeadgateError(error.code, `${option}[${index}]: ${error.message}`, details);
      }
    });
}
