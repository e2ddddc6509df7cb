// An application in the tests. Each request names a scene, whose store and limiter all its requests share.
import { env } from 'cloudflare:workers';
import { consumeAll, createLimiter } from '../../src/index.js';
import { DurableObjectBackend } from '../../src/stores/cloudflare/backend.js';
import { durableObjectStore } from '../../src/stores/cloudflare/index.js';
import { toRemoteSettings } from '../../src/stores/remote/options.js';
import { RemoteStore } from '../../src/stores/remote/store.js';
import { timersOver } from '../../src/stores/remote/timers.js';

const scenes = new Map();

function sceneOf({ prefix, limit, binding = 'LIMITS', dropsWork, lease, ...given }) {
  if (scenes.has(prefix)) return scenes.get(prefix);
  const scene = { limit, lines: [], skewMs: 0, decisions: [] };
  const options = { logger: { warn: (line) => scene.lines.push(line) }, ...given };
  scene.store = dropsWork
    ? droppingStore(scene, prefix, options)
    : durableObjectStore({ namespace: env[binding], prefix, ...options });
  scene.limiter = createLimiter({ name: 'api', store: scene.store, limit, lease });
  scenes.set(prefix, scene);
  return scene;
}

/** A store whose requests are not kept running, as when `waitUntil` has run out. Its time can be moved on. */
function droppingStore(scene, prefix, { objects, ...options }) {
  const backend = Object.assign(new DurableObjectBackend(env.LIMITS, prefix, objects), { waitUntil() {} });
  const timers = timersOver(globalThis, { now: () => performance.now() + scene.skewMs });
  return new RemoteStore(backend, toRemoteSettings('test', options, [], timers));
}

const summary = ({ allowed, remaining, degraded }) => ({ allowed, remaining, degraded });

const ACTIONS = {
  async consume({ limiter, decisions }, key, cost) {
    decisions.push(await limiter.consume(key, { cost }));
    return summary(decisions.at(-1));
  },
  consumeEach: async ({ limiter }, keys) => (await Promise.all(keys.map((key) => limiter.consume(key)))).map(summary),
  consumeAll: async ({ limiter }, keys) => summary(await consumeAll(keys.map((key) => ({ limiter, key })))),
  async block({ store, limit }, name, keys) {
    const limiter = createLimiter({ name, store, limit });
    await Promise.all(keys.map((key) => limiter.block(key, '1h')));
  },
  async blocks({ store }, names) {
    const listed = [];
    for await (const page of store.blocks(names)) listed.push(...page.map(({ name, key }) => `${name} ${key}`));
    return listed;
  },
  // As the manual says: a limiter of the request's own, on the shared store.
  wait: async ({ store, limit }, key) => summary(await createLimiter({ name: 'api', store, limit }).wait(key)),
  peek: async ({ limiter }, key) => summary(await limiter.peek(key)),
  // These two answer without waiting for the store.
  consumeAndLeave: ({ limiter }, key) => void limiter.consume(key),
  refundAndLeave: ({ limiter, decisions }) => void limiter.refund(decisions.pop()),
  linger: ({ limiter }, key) => Promise.all([limiter.peek(key), scheduler.wait(100)]),
  skip(scene, ms) {
    scene.skewMs += ms;
  },
  close: ({ store }) => store.close(),
  status: ({ store, lines }) => ({ ...store.status(), lines }),
};

export default {
  async fetch(request) {
    const { scene, action, args } = await request.json();
    return Response.json((await ACTIONS[action](sceneOf(scene), ...args)) ?? null);
  },
};
