import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { SpanKind } from '@opentelemetry/api';
import { expect, onTestFinished, test } from 'vitest';
import { startRedis } from '../support/redis.js';

test("under the real HTTP and Express instrumentation, each request's own span has its result", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const { stdout } = await promisify(execFile)(process.execPath, ['test/metrics/traced-app.cjs', redis.url]);
  const spans = JSON.parse(stdout);

  const requests = spans.filter(({ kind }) => kind === SpanKind.SERVER);
  const results = requests.map(({ attributes }) => {
    const status = attributes['http.response.status_code'] ?? attributes['http.status_code'];
    return `${status} ${attributes['headgate.rule']} ${attributes['headgate.result']}`;
  });
  expect(results.sort()).toEqual([...Array(7).fill('200 api allowed'), ...Array(13).fill('429 api refused')]);

  const middleware = spans.filter(({ kind }) => kind === SpanKind.INTERNAL);
  expect(middleware.length).toBeGreaterThan(0);
  expect(middleware.filter(({ attributes }) => 'headgate.result' in attributes)).toEqual([]);
  expect(stdout).not.toContain('secret-key');
});
