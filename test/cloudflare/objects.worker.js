// The worker that hosts the objects in the tests. It can make them fail, and look inside them.
import { RateLimitObject } from '../../src/stores/cloudflare/index.js';

const control = { fault: undefined, skewMs: 0, held: 0, starts: 0, batches: 0, rowsWritten: 0 };
const realNow = Date.now;
Date.now = () => realNow() + control.skewMs;

async function holdWhile(fault) {
  if (control.fault !== fault) return;
  control.held++;
  while (control.fault === fault) await scheduler.wait(5);
  control.held--;
}

export class TestObject extends RateLimitObject {
  constructor(state) {
    const { storage } = state;
    const exec = storage.sql.exec.bind(storage.sql);
    storage.sql.exec = (...query) => {
      const cursor = exec(...query);
      control.rowsWritten += cursor.rowsWritten;
      return cursor;
    };
    const setAlarm = storage.setAlarm.bind(storage);
    // The runtime's own clock has not moved.
    storage.setAlarm = (time) => setAlarm(time - control.skewMs);
    super(state);
    this.state = state;
    control.starts++;
  }

  async fetch(request) {
    const { pathname } = new URL(request.url);
    if (pathname === '/evict') this.state.abort('evicted');
    if (pathname === '/contents') return Response.json(await this.contents());
    if (pathname === '/pass-two-hours') return Response.json(await this.passTime(7_200_000));
    // The body is read first, so that a held batch still arrives after its sender has given up.
    const copy = new Request(request.url, { method: 'POST', body: await request.text() });
    control.batches++;
    if (control.fault === 'fails before') throw new Error('Durable Object is overloaded.');
    await holdWhile('hangs before');
    const response = await super.fetch(copy);
    await holdWhile('hangs after');
    if (control.fault === 'fails after') {
      await this.state.storage.sync();
      this.state.abort('reset');
    }
    return response;
  }

  /** Moves the clock on. The alarm rings if it is due by then. */
  async passTime(ms) {
    const { storage } = this.state;
    const alarm = await storage.getAlarm();
    control.skewMs = ms;
    if (alarm !== null) await storage.setAlarm(alarm);
    return null;
  }

  async contents() {
    const { storage } = this.state;
    const hasTable = storage.sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'headgate'").toArray().length > 0;
    const rows = hasTable ? storage.sql.exec('SELECT key, hex(value) AS value FROM headgate').toArray() : null;
    return { rows, alarm: await storage.getAlarm() };
  }
}

/** A class that the store cannot use. */
export class OtherObject {
  fetch() {
    return new Response('Hello');
  }
}

export { RateLimitObject };

export default {
  async fetch(request, env) {
    const { name, path, ...changes } = await request.json();
    if (name === undefined) return Response.json(Object.assign(control, changes));
    return env.LIMITS.getByName(name)
      .fetch(`https://object${path}`)
      .catch(({ message }) => Response.json({ message }));
  },
};
