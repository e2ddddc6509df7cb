import { describe, expect, test } from 'vitest';
import { blocksIn } from '../docs/pages.js';
import { envoyStandIn } from './envoy.js';
import { stack, testGateway } from './gateway-suite.js';
import { caddy, nginx } from './gateways.js';
import { check, command, send, TOKEN } from './support.js';

describe('behind nginx, as shipped', () => testGateway(nginx));
describe('behind Caddy, as shipped', () => testGateway(caddy));
describe('behind a stand-in for Envoy', () => testGateway(envoyStandIn, { token: TOKEN, failsClosedWith: 429 }));

describe('behind nginx', () => {
  const withLocation = (location) => (file) => file.replace('location / {', `${location}\nlocation / {`);

  test('an internal redirect is charged once and keeps its headers', async () => {
    const edit = withLocation('location /api/ { include headgate-location.conf; try_files $uri /index.php; }');
    const { url, reached, service } = await stack(nginx, { edit });
    expect((await send(`${url}/api/things`)).headers['x-ratelimit-remaining']).toBe('2');
    expect(reached[0].url).toBe('/index.php');
    expect((await check(service.url, { address: '127.0.0.1' })).remaining).toBe(1);
  });

  test("its own 403 stays one, and clients cannot call the service's location", async () => {
    const { url } = await stack(nginx, {
      edit: withLocation('location /x { include headgate-location.conf; deny all; }'),
    });
    expect((await send(`${url}/x`)).status).toBe(403);
    expect((await send(`${url}/_headgate`)).status).toBe(404);
  });

  test('a location that answers with `return` is limited only in the way that the manual shows', async () => {
    const [shown] = blocksIn('nginx').filter(({ page }) => page === 'docs/service.md');
    const plain = 'location = /api/plain { include headgate-location.conf; return 200 "ok"; }';
    const { url } = await stack(nginx, { edit: withLocation(`${plain}\n${shown.code}`) });
    const statuses = [];
    for (const path of [...Array(4).fill('status'), 'plain']) statuses.push((await send(`${url}/api/${path}`)).status);
    expect(statuses).toEqual([200, 200, 200, 429, 200]);
  });

  test('limit_req drops a flood before the service is asked', async () => {
    const edit = (file) => file.replace('rate=200r/s', 'rate=1r/m').replace('burst=400', 'burst=1');
    const { url, service } = await stack(nginx, { edit });
    const answers = await Promise.all(Array.from({ length: 20 }, () => send(`${url}/api/things`)));
    expect(answers.filter(({ status }) => status === 429)).toHaveLength(18);
    expect((await command(service.adminUrl, { action: 'overview' })).json).toMatchObject({ allowed: 2, refused: 0 });
  });
});
