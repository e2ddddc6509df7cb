import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import express from 'express';
import { expect, onTestFinished, test } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import { freePort, startServer } from '../support/process.js';
import { clientOf, listen } from './client.js';

async function startNginx(upstream) {
  const port = await freePort();
  const dir = mkdtempSync(join(tmpdir(), 'headgate-nginx-'));
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((each) => `${each}_temp_path ${each};`);
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off; ${temporary.join(' ')}
      server {
        listen 127.0.0.1:${port};
        location / {
          proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
          proxy_pass http://127.0.0.1:${upstream};
        }
      }
    }`;
  writeFileSync(join(dir, 'nginx.conf'), config);
  const nginx = await startServer('nginx', ['-p', dir, '-c', 'nginx.conf', '-e', 'stderr'], port);
  onTestFinished(async () => {
    await nginx.stop();
    rmSync(dir, { recursive: true, force: true });
  });
  return clientOf(port);
}

test('behind nginx a client is its own address, whatever it claims, and loopback exempts only direct calls', async () => {
  const token = 'a-long-service-token';
  const limiter = rateLimit({ limit: '2/1m', trustProxy: 1, exempt: { addresses: ['loopback'], tokens: [token] } });
  const direct = await listen(express().use(limiter, (_request, response) => response.send('ok')));
  const { send, statuses } = await startNginx(direct.port);

  // nginx sees this client as 127.0.0.1, its own address. So it is not exempt, and no header makes it another client.
  expect(await statuses('/', { from: '1.1.1.1' }, { from: '2.2.2.2, 127.0.0.1' })).toEqual([200, 200, 429]);
  expect((await send()).headers).toMatchObject({ 'retry-after': expect.any(String), 'x-ratelimit-remaining': '0' });
  expect(await statuses({ headers: { 'x-service-token': token } })).toEqual([200]);
  expect(await direct.statuses('/', '/', '/')).toEqual([200, 200, 200]);
});
