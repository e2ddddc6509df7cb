import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ownRedis, startExample } from '../examples/support.js';
import { scratch, send } from '../service/support.js';
import { eventually, freePort, startServer } from '../support/process.js';

const { panels, templating } = JSON.parse(readFileSync('deploy/grafana/dashboard.json', 'utf8'));

async function startPrometheus(target) {
  const dir = scratch();
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [resolve('deploy/prometheus/alerts.yml')],
    scrape_configs: [
      { job_name: 'example', static_configs: [{ targets: [target] }] },
      // The Prometheus Operator gives each target the name of its port as the label `endpoint`.
      { job_name: 'operator', static_configs: [{ targets: [target], labels: { endpoint: 'http' } }] },
    ],
  };
  writeFileSync(join(dir, 'prometheus.yml'), JSON.stringify(config));
  const port = await freePort();
  const host = `127.0.0.1:${port}`;
  const args = [
    `--config.file=${dir}/prometheus.yml`,
    `--storage.tsdb.path=${dir}/data`,
    `--web.listen-address=${host}`,
  ];
  const server = await startServer('prometheus', args, port);
  onTestFinished(() => server.stop());
  await eventually(async () => (await send(`http://${host}/-/ready`)).status === 200);
  return async (path, query) => (await send(`http://${host}/api/v1/${path}?${new URLSearchParams(query)}`)).json.data;
}

test('a real Prometheus scrapes the example, and answers every query of the dashboard', async () => {
  const redis = await ownRedis();
  const { origin } = await startExample('api', redis.url);
  const ask = await startPrometheus(new URL(origin).host);
  const values = async (query) => (await ask('query', { query })).result.map(({ value }) => Number(value[1]));

  let refused = 0;
  const unanswered = new Set(panels.flatMap(({ targets }) => targets.map(({ expr }) => expr)));
  expect(unanswered.size).toBeGreaterThan(10);
  const tryAll = async () => {
    for (let call = 0; call < 5; call++) {
      if ((await send(`${origin}/api/upload`, { body: '' })).status === 429) refused++;
    }
    for (const query of unanswered) {
      const answer = await values(query.replaceAll('$job', '.+').replaceAll('$__rate_interval', '1m'));
      if (answer.length > 0 && answer.every(Number.isFinite)) unanswered.delete(query);
    }
    return [...unanswered];
  };
  await expect.poll(tryAll, { interval: 200, timeout: 40_000 }).toEqual([]);

  expect(refused).toBeGreaterThan(0);
  const counted = () => values('api_rate_limited_total{endpoint="/api/upload", user_tier="anonymous"}');
  await expect.poll(counted, { timeout: 20_000 }).toEqual([refused]);
  const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(templating.list[1].query);
  expect(await ask(`label/${label}/values`, { 'match[]': metric })).toEqual(['example', 'operator']);

  await send(`${origin}/api/users`);
  const [{ expr }] = panels.find(({ title }) => title === 'Refusals by endpoint').targets;
  for (const job of ['example', 'operator']) {
    const query = expr.replaceAll('$job', job).replaceAll('$__rate_interval', '1m');
    const endpoints = async () => (await ask('query', { query })).result.map(({ metric }) => metric.endpoint);
    await expect.poll(endpoints, { timeout: 20_000 }).toSatisfy((all) => all.includes('/api/upload') && all.length > 1);
  }

  const { text } = await send(`${origin}/metrics`);
  const own = text.split('\n').filter((line) => line.includes('api_rate_limit'));
  expect(spawnSync('promtool', ['check', 'metrics'], { input: `${own.join('\n')}\n` }).status).toBe(0);

  await redis.stop();
  const pending = async () => {
    await send(`${origin}/api/users`);
    return values('ALERTS{alertname="RateLimitStoreDegraded", job="example"}');
  };
  await expect.poll(pending, { interval: 200, timeout: 20_000 }).toEqual([1]);
}, 120_000);
