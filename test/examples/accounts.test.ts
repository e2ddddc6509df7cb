import express from 'express';
import { describe, expect, test } from 'vitest';
import { captchaCheck } from '../../examples/recipes/captcha.js';
import { failOpen } from '../../examples/recipes/fail-open.js';
import { emailOf, loginGuard } from '../../examples/recipes/login.js';
import { passwordReset } from '../../examples/recipes/password-reset.js';
import { unlock } from '../../examples/recipes/unlock.js';
import { checkPassword, solvedCaptcha } from '../../examples/support/demo-accounts.js';
import { eventually } from '../support/process.js';
import { HOUR, listen, MINUTE, ok, onRedis, proxiedApp, STORES } from './support.js';

const HOME = '203.0.113.7';
const email = 'demo@example.com';

const serveReset = (store) =>
  listen(
    proxiedApp()
      .use('/api', failOpen(store))
      .post('/api/password-reset', express.json(), passwordReset(store), ok)
      .get('/api/users', ok),
  );

async function serveLogin(store) {
  const guard = loginGuard(store);
  const logIn = (req, res) => res.sendStatus(checkPassword(emailOf(req), req.body?.password) ? 200 : 401);
  const api = await listen(
    proxiedApp().post('/login', express.json(), guard, captchaCheck(guard, solvedCaptcha), logIn),
  );
  const attempt = (json: object, from = HOME) => api.send('/login', { from, json: { email, ...json } });
  async function fail(times: number, from = HOME) {
    for (let at = 0; at < times; at++) expect((await attempt(WRONG, from)).status).toBe(401);
  }
  return { guard, api, attempt, fail };
}

const RIGHT = { password: 'demo-password', captcha: 'demo-captcha' };
const WRONG = { password: 'wrong', captcha: 'demo-captcha' };

describe.for(STORES)('on %s', ([, open]) => {
  test('password reset allows 3 an hour by address and by e-mail, and a refusal charges neither', async () => {
    const { time, store } = await open();
    const api = await serveReset(store);
    const ask = async (from: string, email: string) =>
      (await api.send('/api/password-reset', { from, json: { email } })).status;

    for (const spelling of ['ann@example.com', 'Ann@Example.com', ' ann@example.com ']) {
      expect(await ask(HOME, spelling)).toBe(200);
    }
    expect(await ask(HOME, 'bob@example.com')).toBe(429);
    expect(await ask('203.0.113.8', 'ann@example.com')).toBe(429);
    const other = { from: '203.0.113.8', json: { email: 'bob@example.com' } };
    expect(await api.tally(4, '/api/password-reset', other)).toEqual({ 200: 3, 429: 1 });

    time.now += HOUR - 1;
    expect(await ask(HOME, 'ann@example.com')).toBe(429);
    time.now += 1;
    expect(await ask(HOME, 'ann@example.com')).toBe(200);
  });

  test('a login whose e-mail is not text is answered, and charged to its address', async () => {
    const { guard, attempt } = await serveLogin((await open()).store);
    for (const email of [{ toString: 1 }, ['a'], 7]) expect((await attempt({ ...WRONG, email })).status).toBe(401);
    expect((await guard.peek('address', HOME)).remaining).toBe(17);
  });

  test('other spellings of an e-mail share its counter', async () => {
    const { guard, attempt } = await serveLogin((await open()).store);
    for (const name of ['ⓓemo', 'ＤＥＭＯ', 'de\u200bmo']) await attempt({ ...WRONG, email: `${name}@example.com` });
    expect((await guard.peek('account', email)).remaining).toBe(97);
  });

  test('a login needs a CAPTCHA after three failures, and not before', async () => {
    const { attempt, fail } = await serveLogin((await open()).store);
    const plain = { password: RIGHT.password };
    await fail(2);
    expect((await attempt(plain)).status).toBe(200);
    await fail(1);
    expect(await attempt(plain)).toMatchObject({ status: 403, body: { captcha: true } });
    expect((await attempt(RIGHT)).status).toBe(200);
    expect((await attempt(plain, '203.0.113.8')).status).toBe(200);
  });

  test('parallel guesses get no more tries than serial ones', async () => {
    const { api } = await serveLogin((await open()).store);
    const bare = await api.tally(15, '/login', { from: HOME, json: { email, password: 'wrong' } });
    expect(bare[401] ?? 0).toBeLessThanOrEqual(3);
    expect(bare[429]).toBe(10);
    expect(await api.tally(15, '/login', { json: { email, ...WRONG } })).toEqual({ 401: 5, 429: 10 });
  });

  test('five failures lock the pair out for 15 minutes, then an hour, then a day', async () => {
    const { time, store } = await open();
    const { attempt, fail } = await serveLogin(store);
    for (const lockoutMs of [15 * MINUTE, HOUR, 24 * HOUR]) {
      await fail(5);
      const refusal = await attempt({ ...RIGHT, email: ' Demo@Example.com' });
      expect(refusal).toMatchObject({ status: 429, headers: { 'retry-after': String(lockoutMs / 1000) } });
      expect(Object.keys(refusal.headers).join()).not.toContain('ratelimit');
      expect((await attempt(RIGHT, '203.0.113.8')).status).toBe(200);
      time.now += lockoutMs;
    }
    expect((await attempt(RIGHT)).status).toBe(200);
  });

  test('one address gets 20 tries, whatever the account', async () => {
    const { api } = await serveLogin((await open()).store);
    const spray = (index: number) => ({ json: { email: `user${index}@example.com`, ...WRONG } });
    expect(await api.tally(21, '/login', spray)).toEqual({ 401: 20, 429: 1 });
  });

  test('one account gets 100 failures, whatever the address, until support unlocks it', async () => {
    const { guard, api, attempt } = await serveLogin((await open()).store);
    const spread = (index: number) => ({ from: `198.51.100.${index}`, json: { email, ...WRONG } });
    expect(await api.tally(101, '/login', spread)).toEqual({ 401: 100, 429: 1 });
    expect((await attempt(RIGHT)).status).toBe(429);
    await unlock(guard, email, HOME);
    expect((await attempt(RIGHT)).status).toBe(200);
  });

  test.for([HOME, '2001:db8::1'])('support unlocks a user at %s, and nobody else', async (address) => {
    const { guard, attempt, fail } = await serveLogin((await open()).store);
    const stranger = '198.51.100.1';
    for (const from of [address, stranger]) {
      await fail(5, from);
      expect((await attempt(RIGHT, from)).status).toBe(429);
    }
    await unlock(guard, 'Demo@Example.com', address);
    expect((await attempt({ password: RIGHT.password }, address)).status).toBe(200);
    expect((await attempt(RIGHT, stranger)).status).toBe(429);
  });
});

test('while Redis is down, password reset and login fail closed and the rest fails open', async () => {
  const { store, redis } = await onRedis();
  const api = await serveReset(store);
  const { guard, attempt } = await serveLogin(store);
  const reset = () => api.send('/api/password-reset', { json: { email } });
  expect(await api.tally(101, '/api/users', { from: HOME })).toEqual({ 200: 100, 429: 1 });

  await redis.kill();
  for (const refusal of [await reset(), await attempt(RIGHT)]) {
    expect(refusal).toMatchObject({ status: 503, headers: { 'retry-after': expect.stringMatching(/^\d+$/) } });
  }
  expect(await api.tally(110, '/api/users')).toEqual({ 200: 110 });
  await expect(unlock(guard, email, HOME)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });

  await redis.restart();
  await eventually(() => store.status().up);
  expect((await reset()).status).toBe(200);
});
