// What each algorithm means, said as plainly as possible: lists of hits and exact integers, with no thought for
// speed or space. A meter says only what is used at a time; ./model.ts finds every wait by searching for it.
//
//   used(now, limit)             the units that count, rounded up
//   charge(now, limit, cost)     returns the function that gives units of this charge back: (now, units, clearAt)

const sum = (hits) => hits.reduce((total, { units }) => total + units, 0);
const ceilDivide = (top, bottom) => Number((top + bottom - 1n) / bottom);
const least = (...bigints) => bigints.toSorted((one, other) => Number(one - other))[0];

/**
 * A hit counts for a window. The default window also lets neighbouring groups of hits become one, at the later time, if
 * they are in one 64th of the window and add up to no more than a 64th of the limit. In debt, only the time matters.
 */
function slidingHits({ windowMs, kind }) {
  let groups = [];
  const live = (now) => groups.filter(({ time, units }) => units > 0 && now < time + windowMs);
  const keyTime = (now) => Math.max(now, ...live(now).map(({ time }) => time));
  const grainOf = (time) => (kind === 'log' ? time : Math.floor(time / Math.ceil(windowMs / 64)));

  function join(earlier, later, most) {
    if (!earlier || !later || grainOf(earlier.time) !== grainOf(later.time) || sum([earlier, later]) > most) return;
    later.units += earlier.units;
    groups = groups.filter((group) => group !== earlier);
  }

  function giveBack(now, time, units, { size }) {
    if (keyTime(now) >= time + windowMs) return;
    groups.find((group) => group.time >= time).units -= units;
    groups = live(now);
    const index = groups.findIndex((group) => group.time >= time);
    if (index < 0) return;
    const [before, group, after] = [groups[index - 1], groups[index], groups[index + 1]];
    join(before, group, Math.ceil(size / 64));
    join(group, after, Math.ceil(size / 64));
  }

  return {
    used: (now) => sum(live(now)),
    charge(now, limit, units) {
      groups = live(now);
      const [time, newest] = [keyTime(now), groups.at(-1)];
      const most = sum(groups) > limit.size ? Infinity : Math.ceil(limit.size / 64);
      groups.push({ time, units });
      join(newest, groups.at(-1), newest?.time === time ? Infinity : most);
      return (later, returned) => giveBack(later, time, returned, limit);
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
