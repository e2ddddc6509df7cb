import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';

const read = (file) => parse(readFileSync(`deploy/prometheus/${file}`, 'utf8'));

test('promtool passes the alert rules and their tests', () => {
  const promtool = (...args) => execFileSync('promtool', args, { cwd: 'deploy/prometheus', encoding: 'utf8' });
  expect(promtool('check', 'rules', 'alerts.yml')).toContain('SUCCESS');
  expect(promtool('test', 'rules', 'alerts.test.yml')).toContain('SUCCESS');
});

test('every alert has a test in which it fires', () => {
  const firing = read('alerts.test.yml')
    .tests.flatMap((each) => each.alert_rule_test)
    .filter((each) => each.exp_alerts.length > 0);
  const alerts = read('alerts.yml').groups.flatMap((group) => group.rules);
  expect(new Set(firing.map((each) => each.alertname))).toEqual(new Set(alerts.map((rule) => rule.alert)));
});
