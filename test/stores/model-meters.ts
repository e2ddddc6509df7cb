// What each algorithm means, said as plainly as possible: lists of hits and exact integers, with no thought for
// speed or space. A meter says only what is used at a time; ./model.ts finds every wait by searching for it.
//
//   used(now, limit)             the units that count, rounded up
//   charge(now, limit, cost)     returns the function that gives units of this charge back: (now, units, clearAt)

const sum = (hits) => hits.reduce((total, { units }) => total + units, 0);
const ceilDivide = (top, bottom) => Number((top + bottom - 1n) / bottom);
const least = (...bigints) => bigints.toSorted((one, other) => Number(one - other))[0];

/** A hit counts for a window. Above a limit of 64, the default window moves hits in one 64th to the newest's time. */
function slidingHits({ windowMs, kind }) {
  let hits = [];
  const live = (now) => hits.filter(({ time, units }) => units > 0 && now < time + windowMs);
  return {
    used: (now) => sum(live(now)),
    charge(now, { size }, units) {
      hits = live(now);
      const time = Math.max(now, ...hits.map((hit) => hit.time));
      const slice = (at) => Math.floor(at / Math.ceil(windowMs / 64));
      if (kind === 'window' && size > 64) for (const hit of hits) if (slice(hit.time) === slice(time)) hit.time = time;
      const hit = { time, units };
      hits.push(hit);
      return (later, returned) => {
        const keyTime = Math.max(later, ...live(later).map((each) => each.time));
        if (keyTime < time + windowMs) hit.units -= returned;
      };
    },
  };
}

/** previous × (window − elapsed) / window + current */
function twoCounters({ windowMs }) {
  const hits = [];
  let written = -Infinity;
  const windowOf = (now) => Math.floor(Math.max(now, written) / windowMs);
  const unitsIn = (window) => sum(hits.filter((hit) => hit.window === window));
  return {
    used(now) {
      const window = windowOf(now);
      const elapsed = Math.max(now, written) - window * windowMs;
      return ceilDivide(BigInt(unitsIn(window - 1)) * BigInt(windowMs - elapsed), BigInt(windowMs)) + unitsIn(window);
    },
    charge(now, _limit, units) {
      const hit = { window: windowOf(now), units };
      hits.push(hit);
      written = Math.max(now, written);
      return (later, returned) => {
        if (windowOf(later) > hit.window + 1) return;
        hit.units -= returned;
        written = Math.max(later, written);
      };
    },
  };
}

/** One count, until `samePeriod(openedAt, now)` stops being true. */
function periods(samePeriod) {
  let period;
  const isOpen = (now) => period !== undefined && (now <= period.openedAt || samePeriod(period.openedAt, now));
  return {
    used: (now) => (isOpen(now) ? period.units : 0),
    charge(now, _limit, units) {
      if (!isOpen(now)) period = { openedAt: now, units: 0 };
      const charged = period;
      charged.units += units;
      return (later, returned) => {
        if (isOpen(later)) charged.units -= returned;
      };
    },
  };
}

/** Counts in parts of a token so small that a millisecond refills a whole number of them. */
function bucket({ windowMs }) {
  const token = BigInt(windowMs) * 1_000_000n;
  let missing = 0n;
  let written = -Infinity;
  const refilled = (durationMs, { refill }) => BigInt(Math.max(0, durationMs)) * BigInt(Math.round(refill * 1e6));
  const missingAt = (now, limit) => (missing === 0n ? 0n : missing - least(missing, refilled(now - written, limit)));
  const write = (now, value) => {
    missing = value;
    written = Math.max(now, written);
  };
  return {
    used: (now, limit) => ceilDivide(missingAt(now, limit), token),
    charge(now, limit, units) {
      write(now, missingAt(now, limit) + BigInt(units) * token);
      return (later, returned, clearAt) => {
        const notYetRefilled = refilled(clearAt - Math.max(later, written), limit);
        const given = least(BigInt(returned) * token, notYetRefilled, missingAt(later, limit));
        if (given > 0n) write(later, missingAt(later, limit) - given);
      };
    },
  };
}

const formats = new Map();

/** The local date that names the day, week or month around `time`. */
export function periodName(per, timeZone, time) {
  if (!formats.has(timeZone)) formats.set(timeZone, new Intl.DateTimeFormat('sv-SE', { timeZone }));
  const date = new Date(formats.get(timeZone).format(time));
  if (per === 'month') date.setUTCDate(1);
  while (per === 'week' && date.getUTCDay() !== 1) date.setUTCDate(date.getUTCDate() - 1);
  return date.getTime();
}

/** A meter with nothing used, for a limit as ./timelines.ts describes one. */
export function newMeter(limit) {
  const { kind, windowMs, per, timeZone } = limit;
  if (kind === 'window' || kind === 'log') return slidingHits(limit);
  if (kind === 'counter') return twoCounters(limit);
  if (kind === 'bucket') return bucket(limit);
  if (kind === 'first-hit') return periods((opened, now) => now < opened + windowMs);
  if (kind === 'fixed') return periods((opened, now) => Math.floor(opened / windowMs) === Math.floor(now / windowMs));
  return periods((opened, now) => periodName(per, timeZone, opened) === periodName(per, timeZone, now));
}
