import { test } from 'vitest';
import { eventually } from '../../support/process.js';
import { startSentinel } from '../../support/sentinel.js';
import { clients, ready } from '../clients.js';
import { own, subject } from '../subject.js';
import { expectAllToRideOut, failoverTo } from './outage.js';

test.each(['kill', 'freeze'])(
  'every client follows a failover after a %s of the primary, and usage survives',
  async (fault) => {
    const group = await own(startSentinel());
    const opened = await Promise.all(Object.values(clients).map(({ sentinel }) => ready(sentinel(group))));
    await expectAllToRideOut(
      opened.map((client) => subject(client)),
      {
        ...failoverTo(group.replica, group.primary),
        begin: group.primary[fault],
        end: () => eventually(group.failedOver),
      },
    );
  },
  60_000,
);
