// What the page and its server say to each other. The page posts a command to its own URL.

/** One client under one rule. */
export interface Target {
  /** The rule's `id`. */
  rule: string;
  /** What `value` is. A `client` comes from the list of refused clients. */
  by: 'address' | 'id' | 'key' | 'client';
  value: string;
  /** Whose limits to show. */
  tier?: string;
  /** For a rule that counts each route apart: which. */
  route?: string;
}

/** `state` is answered with a {@link State}, and the others with a {@link ClientState}. */
export type Command =
  { action: 'state' } | ({ action: 'peek' | 'reset' } & Target) | ({ action: 'block'; duration: string } & Target);

/** How many decisions went each way. */
export interface Tally {
  allowed: number;
  refused: number;
}

/** A rule, and what it has decided lately. */
export interface RuleState extends Tally {
  id: string;
  name: string;
  covers: string;
  limits: string[];
  tiers: string[];
  perRoute: boolean;
  shadow: boolean;
}

/** A client that a rule has refused lately. */
export interface RefusedClient {
  rule: string;
  /** An address, `id:…`, or `key:…` with a digest. */
  client: string;
  tier?: string;
  route?: string;
  refused: number;
  /** The method and path of its last refused request. */
  request: string;
  address: string;
}

/** How a store is doing. */
export interface StoreState {
  kind: string;
  up: boolean;
  keys: number;
  usedBytes?: number;
}

/** Requests in each second, as columns. */
export type Timeline = [epochSeconds: number[], allowed: number[], refused: number[]];

/** All that the page shows. */
export interface State extends Tally {
  timeline: Timeline;
  rules: RuleState[];
  clients: RefusedClient[];
  stores: StoreState[];
}

/** Where a client stands. As JSON, Infinity is null. */
export interface ClientState {
  allowed: boolean;
  reason?: string;
  degraded: boolean;
  retryAfterMs: number | null;
  limits: readonly { name: string; limit: number; remaining: number; windowMs: number; resetAfterMs: number }[];
}
