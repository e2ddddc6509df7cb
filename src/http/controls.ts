import type { Duration } from '../common/duration.js';
import type { Listener } from '../common/emitter.js';
import type { BlocksOptions } from '../limiter/types.js';
import type { LimitSpec } from '../limits/spec.js';
import type { Store } from '../stores/store.js';
import type { RateLimitEvents } from './events.js';
import type { Recognition } from './identity/recognize.js';
import type { Description } from './rules/describe.js';
import type { HttpDecision, Id } from './types.js';

/** Whose counter is meant. Give one of `key`, `id`, `address`, `client` and `request`. */
export interface Subject<Req = unknown> {
  /** A value that the rule's `key` gives. */
  key?: Id;
  /** A caller's id. */
  id?: Id;
  /** An address, in any spelling. */
  address?: string;
  /** A client as events show it. */
  client?: string;
  /** A request, which `identify` and the rule's callbacks are asked about. */
  request?: Req;
  /** The caller's tier, so that `peek` measures against its limit. */
  tier?: Id;
  /** For a rule with `per`: one method. By default, all. */
  method?: string;
  /** For a rule with `per`: one route pattern. By default, all of the rule's `paths`. */
  route?: string;
  /** For a rule whose limit is a function: what that gives. */
  limit?: LimitSpec;
}

/** A block or a lockout that is in force. */
export interface ClientBlock {
  readonly rule: string;
  /** The client as events show it. Pass it to `unblock` as `{ client }`. */
  readonly client: string;
  /** How much longer it lasts. */
  readonly retryAfterMs: number;
}

/** A decision that charged nothing, and so has nothing to settle. */
export type PeekDecision = Omit<HttpDecision, 'settle'>;

/**
 * What every middleware offers besides handling requests. A lone rule has the middleware's name, else `'default'`.
 * A bare `subject` is a `key` value if the rule has a `key`; else an address, if it is one; else an id.
 */
export interface Controls<Req = never> {
  readonly store: Store;
  /** Says whether one more request would pass the rule, with `remaining` as it stands. Charges nothing. */
  peek(rule: string, subject: Id | Subject<Req>): Promise<PeekDecision>;
  /** Forgets a client under the rule, in every tier, blocks included. Rejects while the store is unreachable. */
  reset(rule: string, subject: Id | Subject<Req>): Promise<void>;
  /** Refuses a client under the rule for a time. Rejects while the store is unreachable. */
  block(rule: string, subject: Id | Subject<Req>, duration: Duration): Promise<void>;
  /** Lifts a client's block under the rule, and forgets its offences. Its usage stays. */
  unblock(rule: string, subject: Id | Subject<Req>): Promise<void>;
  /** The blocks and lockouts in force under the middleware's rules, whichever process made them, the longest first. */
  blocks(options?: BlocksOptions): Promise<ClientBlock[]>;
  /** Adds a listener, and returns the function that removes it. A listener that throws fails no request. */
  on<Name extends keyof RateLimitEvents>(name: Name, listener: Listener<RateLimitEvents[Name]>): () => void;
  /** The middleware's name and rules, as data. */
  describe(): Description;
  /** What the options say about an address, an id or an API key. It is for the live page, and may change. */
  recognize(text: string): Promise<Recognition>;
}

/** `handler`, with the controls of its engine. */
export function withControls<Handler extends object, Req>(
  handler: Handler,
  engine: Controls<Req>,
): Handler & Controls<Req> {
  const controls: Controls<Req> = {
    store: engine.store,
    peek: engine.peek.bind(engine),
    reset: engine.reset.bind(engine),
    block: engine.block.bind(engine),
    unblock: engine.unblock.bind(engine),
    blocks: engine.blocks.bind(engine),
    on: engine.on.bind(engine),
    describe: engine.describe.bind(engine),
    recognize: engine.recognize.bind(engine),
  };
  return Object.assign(handler, controls);
}
