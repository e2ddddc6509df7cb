import { Cache } from '../common/cache.js';
import { show } from '../common/errors.js';
import { sampler } from '../common/sampler.js';
import { isLocal, type Store } from '../stores/store.js';
import type { LazyContext } from './request-context.js';
import { PARAMETER, type Pattern } from './rules/path-pattern.js';
import { foldSegment } from './rules/path-variants.js';
import type { Rule } from './rules/rule.js';
import type { RuleSet } from './rules/rule-set.js';
import { fixedLimits } from './rules/tier.js';

// Mistakes in how a middleware is used that no option shows. Each would silently remove a limit, or multiply it.

/** Looks at a request for signs of a mistake, and logs each mistake once. */
export type Inspector<Req, Res> = (context: LazyContext<Req>, ruleSet: RuleSet<Req, Res>) => void;

/** Makes the inspector of one middleware. Call it while the middleware is being made. */
export function createInspector<Req, Res>(name: string, store: Store): Inspector<Req, Res> {
  const isSampled = sampler();
  let isFirstRequest = true;
  let hasWarnedOfMount = false;
  let isJustMade = true;
  Promise.resolve().then(() => (isJustMade = false));

  return (context, ruleSet) => {
    if (!isSampled()) return;
    if (isFirstRequest && isLocal(store)) {
      warnInClusterWorker();
      if (isJustMade && !storesInUse.has(store) && isFromNetwork(context)) noteNewStore(name, ruleSet, context);
      storesInUse.add(store);
    }
    isFirstRequest = false;
    if (!hasWarnedOfMount) hasWarnedOfMount = warnOfPathsOutsideMount(context, ruleSet);
  };
}

let hasCheckedCluster = false;

/** Logs, once for the process, that counts in memory are not shared with the other workers of a cluster. */
export function warnInClusterWorker(): void {
  if (hasCheckedCluster) return;
  hasCheckedCluster = true;
  // Not an import, which edge runtimes could not bundle.
  const cluster = globalThis.process?.getBuiltinModule?.('node:cluster') as { isWorker?: boolean } | undefined;
  if (!cluster?.isWorker) return;
  console.warn(
    'headgate: this process is a cluster worker and counts in its own memory, so each worker allows the whole limit. Give the middleware a `store` that all workers share, such as redisStore({ client }).',
  );
}

/**
 * A test often makes a middleware and calls it at once, which is no mistake. A `Request` that is made by hand has
 * neither of these headers.
 */
function isFromNetwork<Req>({ header }: LazyContext<Req>): boolean {
  return header('host') !== undefined || header('user-agent') !== undefined;
}

const storesInUse = new WeakSet<Store>();
const MAX_NEW_STORES = 1000;
/** For each memory store that was made while a request was in progress: its middleware's rules, and that client. */
const newStores = new Cache<true>(MAX_NEW_STORES);
let hasWarnedOfNewStores = false;

/** A middleware may be made at its first request and then kept. It is a mistake only if a client gets a second one. */
function noteNewStore<Req, Res>(name: string, { rules }: RuleSet<Req, Res>, context: LazyContext<Req>): void {
  if (hasWarnedOfNewStores) return;
  const limits = rules.map((rule) => [
    rule.name,
    fixedLimits(rule.base)?.limitSet.limits.map(({ family, size }) => [family, size]),
  ]);
  const id = JSON.stringify([name, limits, context.pinAddress()]);
  hasWarnedOfNewStores = newStores.get(id) === true;
  newStores.set(id, true);
  if (!hasWarnedOfNewStores) return;
  console.warn(
    'headgate: rateLimit() seems to be called for each request. Each call starts with empty counters, so nothing is limited. Call it once, at start-up, and reuse what it returns.',
  );
}

/**
 * One middleware may be mounted in several places, so a rule for other paths is not always a mistake. It is one if no
 * rule can apply here, or if the rule would have covered this request had its paths been relative to the mount.
 */
function warnOfPathsOutsideMount<Req, Res>(context: LazyContext<Req>, { rules }: RuleSet<Req, Res>): boolean {
  const mount = context.reader.mount?.(context.request);
  if (!mount || mount === '/') return false;
  const depth = mount.split('/').filter(Boolean).length;
  const segments = context.path.split('/').filter(Boolean).map(foldSegment);
  const [above, below] = [segments.slice(0, depth), segments.slice(depth)];
  const outside = rules.filter(({ scope }) => scope.paths?.every((pattern) => !canStartWith(pattern, above)));
  const isRelative = ({ scope }: Rule<Req, Res>): boolean =>
    scope.paths?.some((pattern) => canStartWith(pattern, below) && pattern.segments.length <= below.length) === true;
  const rule = outside.find(isRelative) ?? (outside.length === rules.length ? outside[0] : undefined);
  if (rule === undefined) return false;
  console.warn(
    `headgate: rule ${show(rule.name)} covers no request under ${show(mount)}, where its middleware is mounted. Write \`paths\` as whole paths, with the mount in front, or mount the middleware at the root.`,
  );
  return true;
}

/** Whether a pattern can match a path that starts with these folded segments. */
function canStartWith({ segments: own, open }: Pattern, segments: readonly string[]): boolean {
  return segments.every((segment, at) =>
    at < own.length ? own[at] === PARAMETER || foldSegment(own[at]) === segment : open,
  );
}
