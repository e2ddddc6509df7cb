import { expect, test } from 'vitest';
import { soak } from '../../../soak/run.js';
import { TOPOLOGIES } from '../../support/topologies.js';

// One short round of the soak. Its processes use both client families, and consume, refund and settle on shared keys.
test.each(TOPOLOGIES)(
  '%s: after stalls, cut connections and lost replies, Redis has counted what was granted, to the unit',
  async (topology) => {
    const seed = Number(process.env.SEED ?? 1);
    const plan = { topology, seed, seconds: 0, processes: 2, longestFaultMs: 900, fullLoad: false, log() {} };
    const { differences, granted, calls, degraded } = await soak(plan);
    expect(differences).toEqual([]);
    expect(granted).toBeGreaterThan(0);
    expect(degraded).toBeGreaterThan(0);
    expect(degraded).toBeLessThan(calls);
  },
  120_000,
);
