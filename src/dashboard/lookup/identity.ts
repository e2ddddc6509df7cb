// The first step of a look-up: who the typed text can be. The store is not asked here.

import { checkOptions } from '../../common/options.js';
import type { Controls } from '../../http/controls.js';
import { idClient, keyClient } from '../../http/identity/client-key.js';
import type { Recognition } from '../../http/identity/recognize.js';
import type { Id, Nothing } from '../../http/types.js';
import { isNothing } from '../../http/user-input.js';
import { textOf, toText } from '../../limiter/input.js';
import type { Limit } from '../../limits/limit.js';
import { type LimitSpec, toLimits } from '../../limits/spec.js';
import { HttpError } from '../../server/exchange.js';
import type { ShownRule } from '../rules.js';

/** What your application knows about a client. Give the parts that your rules use. */
export interface FoundClient {
  /** A name to show, such as the company's. */
  name?: string;
  /** The id that `identify` gives for it. */
  id?: Id;
  /** The tier that `identify` gives for it. With an `id` and no `tier`, it has none. */
  tier?: Id | null;
  /** By the name of a rule that has a `key`: what that function gives for this client. */
  keys?: Readonly<Record<string, Id | Nothing>>;
  /** By the name of a rule whose limit is a function: what that function gives for this client. */
  limits?: Readonly<Record<string, LimitSpec | undefined>>;
}

/** Finds a client by what was typed on the page, or gives nothing. It may be async. */
export type FindClient = (text: string) => FoundClient | Nothing | PromiseLike<FoundClient | Nothing>;

/** What was typed, and what the application and each middleware say about it. */
export interface ClientQuery {
  /** The text without the `id:` that events put before an id. */
  readonly text: string;
  /** Set if the text is a client as events show it. It then names only that client. */
  readonly exact: ClientName | undefined;
  readonly found: FoundClient | undefined;
  readonly recognitions: ReadonlyMap<Controls, Recognition>;
}

/** One name that a client may be counted under. */
export interface ClientName {
  readonly kind: 'key' | 'id' | 'address' | 'preflight';
  /** As events show it. */
  readonly client: string;
  /** False if the text could be this kind of name, but nothing says that it is. */
  readonly isCertain: boolean;
}

/** Who a query is to one rule. */
export interface Identity extends Pick<Recognition, 'listedIn' | 'hasCallers' | 'hasOwnRoutes'> {
  readonly title: string | undefined;
  /** The names that the rule could count it under. */
  readonly names: readonly ClientName[];
  /** The caller's tier, if the application or the policy knows the caller. */
  readonly tier: { readonly name: string | undefined; readonly source: 'application' | 'policy' } | undefined;
  /** The limits that the application gave for this rule. */
  readonly limits: readonly Limit[] | undefined;
}

/** Reads what was typed, and asks the application and each middleware about it. */
export async function toQuery(
  typed: string,
  rules: readonly ShownRule[],
  findClient: FindClient | undefined,
): Promise<ClientQuery> {
  const exact = exactName(typed);
  const text = typed.replace(/^id:(?=.)/s, '');
  const isReadable = exact === undefined || text !== typed;
  const found = findClient && isReadable ? await askApplication(findClient, text) : undefined;
  const recognitions = new Map<Controls, Recognition>();
  for (const { middleware } of rules) {
    if (!recognitions.has(middleware)) recognitions.set(middleware, await middleware.recognize(text));
  }
  return { text, exact, found, recognitions };
}

function exactName(client: string): ClientName | undefined {
  // A very long id is stored, and so listed, as its digest.
  if (/^id:.|^sha256:[\da-f]{64}$/s.test(client)) return { kind: 'id', client, isCertain: true };
  if (/^key:[\da-f]{32}$/.test(client)) return { kind: 'key', client, isCertain: true };
  return client.startsWith('preflight:') ? { kind: 'preflight', client, isCertain: true } : undefined;
}

async function askApplication(findClient: FindClient, text: string): Promise<FoundClient | undefined> {
  let found: FoundClient | Nothing;
  try {
    found = await findClient(text);
  } catch (error) {
    console.error('headgate: findClient failed.', error);
    throw new HttpError(500, "The application failed while it searched for this client. The server's log says why.");
  }
  if (isNothing(found)) return undefined;
  checkOptions("findClient's result", found, ['name', 'id', 'tier', 'keys', 'limits']);
  return found;
}

/** Who a query is to a rule, by what the application says and what the middleware's options say. */
export function identityUnder(rule: ShownRule, query: ClientQuery): Identity {
  const { text, exact } = query;
  const recognition = query.recognitions.get(rule.middleware) as Recognition;
  const { address, listedIn, hasCallers, hasOwnRoutes } = recognition;
  // An exact id must not be replaced by another customer that was found by the same text.
  const isOther = (id: Id | undefined): boolean => exact !== undefined && id !== undefined && textOf(id) !== text;
  const found = isOther(query.found?.id) ? undefined : query.found;
  const caller = isOther(recognition.caller?.id) ? undefined : recognition.caller;
  const id = found?.id ?? caller?.id;
  const key = entryOf(found?.keys, rule.name);
  const limits = entryOf(found?.limits, rule.name);

  const names: ClientName[] = [];
  if (!isNothing(key)) names.push({ kind: 'key', client: keyClient(key), isCertain: true });
  else if (exact === undefined) names.push({ kind: 'key', client: keyClient(text), isCertain: false });
  if (exact !== undefined) names.push(exact);
  else names.push({ kind: 'id', client: idClient(toText("findClient's id", id ?? text)), isCertain: id !== undefined });
  if (exact === undefined && address !== undefined) names.push({ kind: 'address', client: address, isCertain: true });

  let tier: Identity['tier'] = caller && { name: textOf(caller.tier), source: caller.source };
  if (found?.id !== undefined || found?.tier !== undefined) tier = { name: textOf(found.tier), source: 'application' };
  return {
    title: textOf(found?.name) ?? textOf(id) ?? (exact ? undefined : address),
    names: names.filter(({ kind }) => (kind === 'key' ? rule.keyed : kind !== 'id' || hasCallers)),
    tier,
    limits: limits === undefined ? undefined : toLimits(limits, `findClient's limits.${rule.name}`),
    listedIn: exact ? undefined : listedIn,
    hasCallers,
    hasOwnRoutes,
  };
}

/** An entry of a record whose keys are names that users choose, and so may be `constructor`. */
export function entryOf<Value>(record: Readonly<Record<string, Value>> | undefined, name: string): Value | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}
