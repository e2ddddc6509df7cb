import { LivePage } from '../../src/dashboard/live-page.js';
import { plainEngine } from '../../src/http/plain-request.js';

export const ADDRESS = '203.0.113.7';

/** A middleware and its page, with no HTTP between them and the test. */
export function pageFor(options, findClient = undefined) {
  const engine = plainEngine(options);
  const page = new LivePage(findClient);
  page.show([engine]);
  return {
    engine,
    run: (command) => page.run(command),
    lookUp: (query) => page.run({ action: 'lookup', query }),
    /** Makes some requests, and says whether the last one passed. */
    async request(fields = {}, times = 1) {
      let decision;
      for (let made = 0; made < times; made++) {
        decision = await engine.check({ method: 'GET', path: '/', address: ADDRESS, ...fields });
      }
      return decision?.allowed ?? true;
    },
  };
}
