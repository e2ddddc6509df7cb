import { describeDuration, figure } from '../../policy/describe.js';
import { AddressCheck } from './address-check.js';
import { disordered } from './log/clock-steps.js';
import type { LogEntry } from './log/entry.js';
import type { Log } from './log/log.js';
import type { Simulation } from './simulation.js';

/** Lines this late are long downloads or sockets, which Apache logs under the time when they began. */
const FAR_LATE_MS = 60_000;
/** If a larger share of the lines is that late, the log is in no order at all. */
const MAX_FAR_LATE_SHARE = 0.25;

/** Watches a replay for whatever makes its figures less than exact. */
export class Caveats {
  garbled = 0;
  late = 0;
  crowded = false;
  #requests = 0;
  #farLate = 0;
  #withoutStatus = 0;
  readonly #unseenHeaders: Set<string>;
  readonly #addresses: AddressCheck;

  /** `needsStatus` says that a rule has `count`, and `forwarded` that clients are found in a forwarding header. */
  constructor(
    wantedHeaders: readonly string[],
    private readonly needsStatus: boolean,
    forwarded: boolean,
  ) {
    this.#addresses = new AddressCheck(forwarded);
    this.#unseenHeaders = new Set(wantedHeaders);
  }

  /** Notes a request before it is decided. Throws once the log proves too disordered to give true figures. */
  add(entry: LogEntry, now: number): void {
    const { time, path, status, headers } = entry;
    this.#addresses.add(entry);
    this.#requests++;
    if (path === undefined) this.garbled++;
    if (status === undefined) this.#withoutStatus++;
    if (headers !== undefined) for (const name in headers) this.#unseenHeaders.delete(name);
    if (time >= now) return;
    this.late++;
    if (now - time > FAR_LATE_MS && ++this.#farLate > MAX_FAR_LATE_SHARE * this.#requests) throw disordered(now, time);
  }

  /** The caveats, in sentences. */
  notes(logs: readonly Log[], { clients, endpoints }: Simulation): string[] {
    const skips = logs.filter(({ skipped }) => skipped > 0);
    const steps = logs.filter(({ setBackMs }) => setBackMs > 0);
    const withoutStatus = this.needsStatus ? this.#withoutStatus : 0;
    return [
      ...this.#addresses.notes(),
      ...skips.map(
        ({ name, skipped, firstSkippedLine }) =>
          `Unreadable lines in ${name}: ${figure(skipped)}. The first is line ${firstSkippedLine}.`,
      ),
      ...steps.map(
        ({ name, setBackMs }) =>
          `The clock of ${name} seems to have been set back by ${describeDuration(setBackMs)}. Later times were moved on by as much.`,
      ),
      ...[...this.#unseenHeaders].map(
        (name) => `The policy reads the ${name} header, which no line has. All requests were decided without it.`,
      ),
      this.garbled > 0 &&
        `Garbled requests: ${figure(this.garbled)}. They have no path, so rules with paths do not cover them.`,
      withoutStatus > 0 && `Requests with no status: ${figure(withoutStatus)}. Rules with count kept them charged.`,
      this.late > 0 && `Requests too far out of order to be moved: ${figure(this.late)}. They were decided late.`,
      this.crowded &&
        'More clients were active at once than a replay holds. It forgot those with the most quota left, so refusals and usage may be understated.',
      !(clients.exact && endpoints.exact) &&
        'There were too many clients or endpoints to keep count of all. Those listed may have had more requests than shown.',
    ].filter((note) => note !== false);
  }
}
