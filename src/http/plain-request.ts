import { toCost } from '../limiter/input.js';
import { createEngine, type Engine } from './engine.js';
import { type HeaderRecord, type Reader, readHeader } from './reader.js';
import type { RateLimitOptions } from './types.js';

/** A request as data: one that another server asks about, or a line of a log. */
export interface PlainRequest {
  /** In any case. Without it, only rules with no `methods` match. */
  readonly method?: string;
  /** A path or a whole request target. Without it, only rules with no `paths` match. */
  readonly path?: string;
  /** The client's address, taken as it is. */
  readonly address?: string;
  /** Without `address`: the connection's, from which `trustProxy` finds the client's. */
  readonly peer?: string;
  /** With names in lower case. */
  readonly headers?: HeaderRecord;
  /** With `tier`, a verified caller, in place of `identify`'s. */
  readonly id?: string | number;
  readonly tier?: string;
  /** In place of every rule's cost. */
  readonly cost?: number;
}

const plainReader: Reader<PlainRequest> = {
  method: ({ method = '' }) => method.toUpperCase(),
  target: ({ path = '' }) => path,
  header: ({ headers }, name) => readHeader(headers, name),
  peer: ({ peer }) => peer,
  givenAddress: ({ address }) => address,
  givenCaller: ({ id, tier }) => (id === undefined && tier === undefined ? undefined : { id, tier }),
  givenCost: ({ cost }) => (cost === undefined ? undefined : toCost(cost)),
};

/** An engine for requests given as data. */
export function plainEngine(options: RateLimitOptions<PlainRequest>): Engine<PlainRequest> {
  return createEngine(options, plainReader);
}
