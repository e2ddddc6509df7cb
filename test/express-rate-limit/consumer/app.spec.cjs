// A program and its tests as they are written for express-rate-limit, but for the first line.
const rateLimit = require('headgate/express-rate-limit');
const express = require('express');
const request = require('supertest');

beforeEach(() => jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] }));
afterEach(() => jest.useRealTimers());

test.each([
  ['called straight from require', rateLimit],
  ['named', rateLimit.rateLimit],
  ['as the default', rateLimit.default],
])('%s, it admits, refuses, and admits again after the window', async (_, make) => {
  const app = express();
  app.use(make({ windowMs: 15 * 60 * 1000, max: 2, standardHeaders: true }));
  app.get('/', (_req, res) => res.send('ok'));

  await request(app).get('/').expect(200).expect('RateLimit-Remaining', '1');
  await request(app).get('/').expect(200).expect('RateLimit-Remaining', '0');
  await request(app).get('/').expect(429).expect('Retry-After', '900');
  jest.advanceTimersByTime(15 * 60 * 1000);
  await request(app).get('/').expect(200);
});

test('with every timer faked', async () => {
  jest.useFakeTimers();
  const app = express().use(rateLimit({ limit: 1, store: new rateLimit.MemoryStore() }));
  app.get('/', (_req, res) => res.send('ok'));

  await request(app).get('/').expect(200);
  await request(app).get('/').expect(429);
  jest.advanceTimersByTime(60_000);
  await request(app).get('/').expect(200);
});
