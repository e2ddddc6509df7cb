// An Express application on Redis, under OpenTelemetry's own instrumentation. It prints the spans that Headgate marked.
const { ExpressInstrumentation } = require('@opentelemetry/instrumentation-express');
const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } = require('@opentelemetry/sdk-trace-node');

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
for (const instrumentation of [new HttpInstrumentation(), new ExpressInstrumentation()]) {
  instrumentation.setTracerProvider(provider);
}

// The instrumentation patches these modules as they load, so they come after it.
const { once } = require('node:events');
const express = require('express');
const { rateLimit } = require('headgate/express');
const { instrument } = require('headgate/opentelemetry');
const { redisStore } = require('headgate/redis');
const { Redis } = require('ioredis');

async function main(url) {
  const client = new Redis(url);
  const store = redisStore({ client, timeout: '30s' });
  const limit = rateLimit({ name: 'api', store, limit: '7/1h', key: (req) => req.get('x-api-key') });
  instrument(limit);
  const server = express()
    .use(limit, (_req, res) => res.end())
    .listen(0, '127.0.0.1');
  await once(server, 'listening');

  // Requests that arrive together share one batch to Redis, and each must still mark its own span.
  const headers = { 'x-api-key': 'secret-key' };
  const send = async () => (await fetch(`http://127.0.0.1:${server.address().port}/`, { headers })).text();
  await Promise.all(Array.from({ length: 20 }, send));
  client.disconnect();
  server.close();
  process.once('beforeExit', () => {
    console.log(JSON.stringify(exporter.getFinishedSpans().map(({ kind, attributes }) => ({ kind, attributes }))));
  });
}

main(process.argv[2]);
