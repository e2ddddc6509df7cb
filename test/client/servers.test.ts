import { rateLimit as expressRateLimit } from 'express-rate-limit';
import { test } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import { createFetch } from '../../src/client/index.js';
import { CALLS, crowd } from './crowd.js';

const ours = (headers) => rateLimit({ limit: '50/1s', headers });
const theirs = (options) => expressRateLimit({ windowMs: 1000, limit: 50, ...options });

// Plain retrying is refused 150 + 100 + 50 times. The benchmark measures that, and the time that each takes.
const MAX_REFUSALS = 300 / 10;

test.concurrent.for([
  ['Headgate', ours(undefined)],
  ...['legacy', 'draft-6', 'draft-7', 'draft-8', 'draft-12'].map((style) => [`Headgate with ${style}`, ours([style])]),
  ['express-rate-limit', theirs()],
  ...['draft-6', 'draft-7', 'draft-8'].map((style) => [
    `express-rate-limit with ${style}`,
    theirs({ standardHeaders: style, legacyHeaders: false }),
  ]),
])('200 calls at once under 50 a second all pass %s, with few refusals', async ([, limiter], { expect }) => {
  const { successes, refusals } = await crowd(limiter, createFetch());
  expect(successes).toBe(CALLS);
  expect(refusals).toBeLessThanOrEqual(MAX_REFUSALS);
});
