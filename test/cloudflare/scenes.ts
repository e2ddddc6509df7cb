// Two applications and their objects, all in workerd.
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { bundle, startWorkers } from './workerd.js';

const post = async (url, message, signal = undefined) => {
  const response = await fetch(url, { method: 'POST', body: JSON.stringify(message), signal });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
};

/** Repeats `read` until the assertion that follows holds. */
export const eventually = (read) => expect.poll(read, { timeout: 25_000, interval: 20 });

/** Starts the workers for the file. A complaint from workerd about work shared between requests fails the test. */
export function useWorkers() {
  let workers;
  let scenes = 0;

  beforeAll(async () => {
    const [objects, app] = await Promise.all([
      bundle("export * from './objects.worker.js'; export { default } from './objects.worker.js';"),
      bundle("export { default } from './app.worker.js';"),
    ]);
    const bindings = (scriptName) => ({
      LIMITS: { className: 'TestObject', scriptName, useSQLite: true },
      OTHER: { className: 'OtherObject', scriptName, useSQLite: true },
      NO_SQLITE: { className: 'RateLimitObject', scriptName },
    });
    workers = await startWorkers(
      { name: 'objects', script: objects, durableObjects: bindings(undefined) },
      { name: 'one', script: app, durableObjects: bindings('objects') },
      { name: 'two', script: app, durableObjects: bindings('objects') },
    );
  });
  afterEach(async () => {
    await control({ fault: null, skewMs: 0 });
    expect(workers.output()).not.toMatch(/different request|had hung|never generate a response/);
  });
  afterAll(() => workers.stop());

  /** Changes how the objects behave, and gives their counters. */
  const control = (changes = {}) => post(workers.urls[0], changes);

  /** A new store in each application, on the same objects. Each method of `one` and `two` is a request. */
  function scene(options) {
    const scene = { prefix: `test${++scenes}:`, timeout: '30s', ...options };
    const app = (url, own, signal = undefined) =>
      new Proxy(
        {},
        {
          get:
            (_, action) =>
            (...args) =>
              action === 'with'
                ? app(url, own, ...args)
                : post(url, { scene: { ...scene, ...own }, action, args }, signal),
        },
      );
    const object = (path) => post(workers.urls[0], { name: `${scene.prefix}v1:1:0`, path });
    return {
      one: app(workers.urls[1], {}),
      // The second application is the witness, so it is patient and keeps its work.
      two: app(workers.urls[2], { timeout: '30s', dropsWork: false }),
      // These need `objects: 1`.
      evict: () => object('/evict'),
      passTwoHours: () => object('/pass-two-hours'),
      contents: () => object('/contents'),
    };
  }

  return { scene, control };
}
