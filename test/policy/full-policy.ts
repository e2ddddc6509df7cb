import { createHash } from 'node:crypto';

export const sha256 = (text) => createHash('sha256').update(text).digest('hex');

/** A policy that uses every field and every algorithm. */
export const FULL_POLICY = {
  $schema: './node_modules/headgate/policy.schema.json',
  name: 'shop',
  trustProxy: ['10.0.0.0/8', 'loopback'],
  proxyHeader: 'X-Real-IP',
  ipv6Prefix: 64,
  callers: { header: 'Authorization', keys: [{ id: 'acme', tier: 'pro', sha256: sha256('acme-key') }] },
  exempt: { addresses: ['192.0.2.1'], tokens: [{ sha256: sha256('job-token') }], header: 'x-job' },
  refuse: { addresses: ['198.51.100.0/24'] },
  preflight: '600/1m',
  headers: ['legacy', 'draft-12'],
  onStoreError: 'allow',
  respond: 'Slow down.',
  rules: [
    {
      name: 'api',
      paths: ['/api/*'],
      except: ['/api/health'],
      limit: ['10/s', { algorithm: 'calendar-quota', limit: 5000, per: 'month', timeZone: 'Europe/Berlin' }],
      tiers: {
        pro: { algorithm: 'token-bucket', capacity: 30, refill: '0.5/s', name: 'burst' },
        default: { algorithm: 'sliding-window-counter', limit: 100, window: '90s' },
        staff: 'unlimited',
      },
      per: ['method', 'route'],
      cost: 2,
    },
    {
      name: 'login',
      methods: ['post'],
      paths: ['/login'],
      limit: { algorithm: 'fixed-window', limit: 5, window: '15m', start: 'first-hit' },
      key: { header: 'X-Device' },
      count: 'failures',
      lockout: ['15m', '1d'],
      onStoreError: 'deny',
      respond: { error: 'locked' },
    },
    { name: 'trial', limit: { algorithm: 'sliding-window-log', limit: 3, window: '500ms' }, shadow: true },
  ],
};
