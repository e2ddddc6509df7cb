import type { Engine } from '../../http/engine.js';
import type { RuleResult } from '../../http/events.js';
import { type PlainRequest, plainEngine } from '../../http/plain-request.js';
import type { RequestDecision } from '../../http/request-decision.js';
import type { Policy } from '../../policy/index.js';
import { MemoryStore } from '../../stores/memory/index.js';
import type { Store } from '../../stores/store.js';
import { count, type Fate, noCounts } from './counts.js';
import { endpointOf } from './endpoint.js';
import type { LogEntry } from './log/entry.js';
import { Ranking } from './ranking.js';
import { RuleRecord } from './rule-record.js';
import { addressOrStandIn, STAND_IN_PREFIX } from './stand-in.js';
import { CountsOverTime } from './timeline.js';

/** The sizes of the rules' store and the meters' store: about 300,000 and 130,000 keys. */
const MAX_BYTES = { rules: 49e6, meters: 21e6 };

/** A policy's engine on a log's clock, and the record of what it decides. */
export class Simulation {
  /** The time of the latest request, in epoch milliseconds. */
  now = 0;
  readonly counts = noCounts();
  readonly timeline = new CountsOverTime();
  readonly endpoints = new Ranking();
  readonly clients = new Ranking();
  readonly rules: ReadonlyMap<string, RuleRecord>;
  readonly #engine: Engine<PlainRequest>;
  readonly #meterStore: Store;
  readonly #forwarded: boolean;
  /** The address of the latest refusal. The policy's `refuse` list gives no rule result to read the client from. */
  #refusedAddress = '';

  /** With `forwarded`, a logged address is a connection's, and `trustProxy` finds the client's. */
  constructor(policy: Policy, forwarded: boolean) {
    const clock = (): number => this.now;
    this.#forwarded = forwarded;
    this.#engine = plainEngine({
      ...policy,
      store: new MemoryStore(Infinity, clock, MAX_BYTES.rules),
    });
    this.#meterStore = new MemoryStore(Infinity, clock, MAX_BYTES.meters);
    const { rules } = this.#engine.describe();
    this.rules = new Map(rules.map((rule) => [rule.name, new RuleRecord(rule, this.#meterStore)]));
    if (policy.refuse !== undefined) this.#engine.on('refusal', ({ address }) => (this.#refusedAddress = address));
  }

  /** Whether a store is full, and forgets keys to take new ones. */
  async isCrowded(): Promise<boolean> {
    const nearly = async (store: Store, most: number): Promise<boolean> => (await store.usedBytes()) > 0.95 * most;
    return (await nearly(this.#engine.store, MAX_BYTES.rules)) || nearly(this.#meterStore, MAX_BYTES.meters);
  }

  /** Decides a request at its own time. The clock never goes back, so a late request is decided at `now`. */
  decide(entry: LogEntry): void {
    if (entry.time > this.now) this.now = entry.time;
    const request = this.#toRequest(entry);
    // Neither a memory store nor a policy file's functions make a promise.
    const check = this.#engine.check(request) as RequestDecision<PlainRequest, unknown> | undefined;
    const fate = check === undefined ? 'allowed' : this.#record(check, entry, request);
    count(this.counts, fate);
    this.timeline.add(this.now, fate);
    this.endpoints.add(endpointOf(entry), fate);
  }

  #toRequest({ method, path, address: peer, headers, caller }: LogEntry): PlainRequest {
    const address = this.#forwarded ? undefined : addressOrStandIn(peer);
    return { method, path, address, peer, headers, id: caller?.id, tier: caller?.tier };
  }

  #record(check: RequestDecision<PlainRequest, unknown>, { status, address }: LogEntry, request: PlainRequest): Fate {
    check.finish(status, undefined);
    const results = check.rules;
    const stoodIn = request.address !== undefined && request.address !== address;
    const nameOf = (client: string): string => (stoodIn && client.startsWith(STAND_IN_PREFIX) ? address : client);
    let fate: Fate = check.allowed ? 'allowed' : 'refused';
    for (const result of results) {
      this.rules.get(result.name)?.add(result, check.allowed, status, nameOf(result.client));
      if (!result.allowed && check.allowed) fate = 'shadowRefused';
    }
    this.clients.add(nameOf((results.find(isNamed) ?? results[0])?.client ?? this.#refusedAddress), fate);
    return fate;
  }
}

/** An id or an address tells a reader more than a key's digest. */
function isNamed({ client }: RuleResult): boolean {
  return !client.startsWith('key:');
}
