import type { RequestHandler } from 'express';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import { createFetch } from 'headgate/client';
import { rateLimit } from 'headgate/express';
import { CALLS, crowd, plainRetrying } from '../../test/client/crowd.js';
import { type Case, ensure, type Row } from '../harness.js';

/** Of four windows' worth of calls, the last cannot start before three windows have passed. */
const MIN_MS = 3000;

function against(server: string, limiter: () => RequestHandler, wide = false): Case {
  const run = async (): Promise<Row[]> => {
    await crowd((_request, _response, next) => next(), fetch);
    const ours = await crowd(limiter(), createFetch());
    const plain = await crowd(limiter(), plainRetrying);
    ensure(ours.successes === CALLS && plain.successes === CALLS, 'every call to succeed');
    const work = `200 calls at 50 a second, ${server}`;
    return [
      { work, unit: '429s', ours: ours.refusals, peer: { name: 'plain retrying', value: plain.refusals }, atMost: 0.1 },
      { work, unit: 'ms', ours: ours.tookMs, peer: { name: 'plain retrying', value: plain.tookMs } },
      { work, unit: 'ms', ours: ours.tookMs, peer: { name: 'the least possible', value: MIN_MS }, atMost: 1.15 },
    ];
  };
  return { name: `200 calls, ${server}`, wide, run };
}

const WINDOW = { windowMs: 1000, limit: 50 };

export default [
  against('Headgate', () => rateLimit({ limit: '50/1s' })),
  against('express-rate-limit', () => expressRateLimit(WINDOW)),
  against('express-rate-limit with draft 8', () => expressRateLimit({ ...WINDOW, standardHeaders: 'draft-8' }), true),
] satisfies Case[];
