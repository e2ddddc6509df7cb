// The server of the overload suite, in a process of its own: `server.ts FRAMEWORK SHEDDER`.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const [framework, shedder] = process.argv.slice(2);
const OK = { ok: true };

function compute(ms: number): typeof OK {
  const end = performance.now() + ms;
  while (performance.now() < end);
  return OK;
}

let freeConnections = 10;
const waiting: (() => void)[] = [];

async function query(): Promise<typeof OK> {
  if (freeConnections > 0) freeConnections--;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  await sleep(40);
  const next = waiting.shift();
  if (next === undefined) freeConnections++;
  else next();
  return OK;
}

/** Each gives its JSON answer, or nothing if it has answered itself. */
const HANDLERS: Record<string, (request: IncomingMessage, response: ServerResponse) => unknown> = {
  '/compute': () => compute(4),
  '/await': () => sleep(10).then(() => compute(4)),
  '/pool': query,
  '/fast': () => OK,
  '/report': () => compute(30),
  '/pause': () => compute(200),
  '/poll': () => sleep(Math.random() * 1500, OK),
  '/upload': (request) => request.toArray().then(() => OK),
  async '/stream'(_request, response): Promise<void> {
    for (let chunk = 0; chunk < 10; chunk++) await sleep(100, response.write('x'));
    response.end();
  },
};

const priority = ({ headers }: Pick<IncomingMessage, 'headers'>): 'critical' | 'normal' =>
  headers['x-priority'] === 'critical' ? 'critical' : 'normal';

async function startExpress(): Promise<AddressInfo> {
  const app = (await import('express')).default();
  if (shedder === 'Headgate') app.use((await import('headgate/express')).rateLimit({ shed: { priority } }));
  if (shedder === 'toobusy-js') {
    const { default: toobusy } = await import('toobusy-js');
    app.use((_request, response, next) => (toobusy() ? void response.status(503).json({ busy: true }) : next()));
  }
  for (const [path, handler] of Object.entries(HANDLERS)) {
    app.all(path, async (request, response) => {
      const answer = await handler(request, response);
      if (answer !== undefined) response.json(answer);
    });
  }
  return new Promise((resolve) => {
    const server = app.listen(0, '127.0.0.1', () => resolve(server.address() as AddressInfo));
  });
}

/** Both sample far more often than the default of once a second, which would make it refuse whole seconds. */
const UNDER_PRESSURE: Record<string, object | undefined> = {
  'under-pressure by delay': { maxEventLoopDelay: 20, sampleInterval: 50 },
  'under-pressure by utilisation': {
    maxEventLoopUtilization: 0.98,
    eventLoopUtilizationMode: 'interval',
    sampleInterval: 20,
  },
};

async function startFastify(): Promise<AddressInfo> {
  const app = (await import('fastify')).default();
  if (shedder === 'Headgate') await app.register((await import('headgate/fastify')).rateLimit({ shed: { priority } }));
  const settings = UNDER_PRESSURE[shedder];
  if (settings !== undefined) await app.register((await import('@fastify/under-pressure')).default, settings);
  app.addContentTypeParser('application/octet-stream', (_request, _body, done) => done(null));
  for (const [path, handler] of Object.entries(HANDLERS)) {
    app.all(path, async (request, reply) => (await handler(request.raw, reply.raw)) ?? reply.hijack());
  }
  await app.listen({ port: 0, host: '127.0.0.1' });
  return app.server.address() as AddressInfo;
}

process.on('disconnect', () => process.exit());
process.send?.((await (framework === 'Express' ? startExpress() : startFastify())).port);
