import { expect, test } from 'vitest';
import { eventually } from '../../support/process.js';
import { startSentinel } from '../../support/sentinel.js';
import { clients, ready } from '../clients.js';
import { own, subject } from '../subject.js';
import { expectToRideOut } from './outage.js';

test.each([
  ['ioredis', 'kill', {}],
  ['node-redis', 'kill', {}],
  ['iovalkey', 'kill', {}],
  ['node-redis 5', 'kill', {}],
  ['ioredis', 'freeze', { failoverDetector: true }],
  ['node-redis', 'freeze', {}],
])('%s follows a failover after a %s of the primary, and usage survives it', async (name, fault, options) => {
  const group = await own(startSentinel());
  const client = await ready(clients[name].sentinel(group, options));
  const app = subject(client);
  const daily = app.limiter('10/1d', { name: 'daily' });
  await daily.consume('ann', { cost: 4 });
  await eventually(() => group.replica.call('DBSIZE'));

  await expectToRideOut(app, {
    begin: group.primary[fault],
    async end() {
      await eventually(group.failedOver);
      await client.set('app', 'connected');
    },
  });
  expect(await daily.peek('ann')).toMatchObject({ remaining: 6, degraded: false });
});
