import { parseAddress } from '../../http/identity/address.js';
import { LOCAL_RANGES, toRanges } from '../../http/identity/ranges.js';
import { figure } from '../../policy/describe.js';
import { FORWARDED_FOR, type LogEntry } from './log/entry.js';

/** The first requests are all looked at, and after them a sample, since parsing an address is slow. */
const ALL_UP_TO = 200;
const SAMPLE_EVERY = 512;
/** A shorter log of private addresses is more likely a trial on one machine than the log of a proxy's back end. */
const MIN_REQUESTS_BEHIND_PROXY = 20;

const REMEDY = 'pass --forwarded, with trustProxy in the policy';

/** Watches for signs that the addresses in a log are not the clients' own. */
export class AddressCheck {
  readonly #isPrivate = toRanges('private', LOCAL_RANGES);
  #requests = 0;
  #chained = 0;
  readonly #sample = { size: 0, notAddresses: 0, private: 0 };

  /** `forwarded` says that the clients are found in a forwarding header. */
  constructor(private readonly forwarded: boolean) {}

  add({ address, chained, headers }: LogEntry): void {
    if (chained) this.#chained++;
    if (++this.#requests > ALL_UP_TO && this.#requests % SAMPLE_EVERY !== 0) return;
    this.#sample.size++;
    if (this.forwarded && headers?.[FORWARDED_FOR] !== undefined) return;
    if (parseAddress(address) === undefined) this.#sample.notAddresses++;
    else if (this.#isPrivate(address)) this.#sample.private++;
  }

  /** What was found, in sentences. */
  notes(): string[] {
    const { size, notAddresses, private: inPrivateRanges } = this.#sample;
    const direct = !this.forwarded;
    return [
      notAddresses > size / 2 &&
        "Most clients in the log are not IP addresses. Unless they are host names or pseudonyms, the log's format was misread or has no address, and the figures are wrong.",
      direct &&
        this.#chained > 0 &&
        `Requests with a chain of forwarded addresses for a client: ${figure(this.#chained)}. The last address was used. If that is a proxy's, ${REMEDY}.`,
      direct &&
        this.#requests >= MIN_REQUESTS_BEHIND_PROXY &&
        inPrivateRanges === size &&
        `The clients in the log have private addresses. If those are proxies', log X-Forwarded-For and ${REMEDY}.`,
    ].filter((note) => note !== false);
  }
}
