import { once } from 'node:events';
import express from 'express';
import { GraphQLObjectType, GraphQLSchema, GraphQLString, graphql } from 'graphql';
import { createLimiter } from 'headgate';
import { rateLimit } from 'headgate/express';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import WebSocket, { WebSocketServer } from 'ws';
import { limitResolver } from '../../examples/recipes/graphql.js';
import { limitMessages } from '../../examples/recipes/websocket-messages.js';
import { limitUpgrades } from '../../examples/recipes/websocket-upgrades.js';
import { listen } from '../http/client.js';
import { ok, STORES } from './support.js';

async function serve(limit, onConnection = (_socket) => {}) {
  const api = await listen(express().use(limit).get('/chat', ok));
  limitUpgrades(api.server, new WebSocketServer({ noServer: true }).on('connection', onConnection), limit);

  /** Gives the open socket, or the response that refused it. */
  function connect(headers = {}) {
    const socket = new WebSocket(`ws://127.0.0.1:${api.port}/chat`, { headers }).on('error', () => {});
    onTestFinished(() => socket.terminate());
    const refusal = once(socket, 'unexpected-response').then(([, response]) => response);
    return Promise.race([once(socket, 'open').then(() => socket), refusal]);
  }
  return { ...api, connect };
}

describe.for(STORES)('on %s', ([, open]) => {
  test("handshakes share the application's counter, and are refused with its headers", async () => {
    const { store } = await open();
    const limit = rateLimit({ name: 'chat', store, paths: ['/chat'], limit: '2/1m', trustProxy: 1 });
    const { statuses, connect } = await serve(limit);
    expect(await statuses('/chat')).toEqual([200]);
    expect((await connect()).readyState).toBe(WebSocket.OPEN);
    expect(await connect()).toMatchObject({ statusCode: 429, headers: { 'retry-after': '60', connection: 'close' } });
    expect((await connect({ 'x-forwarded-for': '203.0.113.7' })).readyState).toBe(WebSocket.OPEN);
  });

  test('messages over the limit close the socket, and reconnecting does not help', async () => {
    const limiter = createLimiter({ name: 'messages', store: (await open()).store, limit: '3/1m' });
    const handled = [];
    const handle = (data) => handled.push(String(data));
    const { connect } = await serve(rateLimit({ limit: '9/1m' }), (each) =>
      limitMessages(each, limiter, 'ann', handle),
    );
    for (const messages of ['abcde', 'f']) {
      const socket = await connect();
      for (const message of messages) socket.send(message);
      expect((await once(socket, 'close'))[0]).toBe(1013);
    }
    expect(handled).toEqual(['a', 'b', 'c']);
  });

  test('each alias of a GraphQL field counts, for its own client', async () => {
    const limiter = createLimiter({ name: 'search', store: (await open()).store, limit: '2/1m' });
    const search = { type: GraphQLString, resolve: limitResolver(limiter, () => 'found') };
    const schema = new GraphQLSchema({ query: new GraphQLObjectType({ name: 'Query', fields: { search } }) });
    const ask = (client, source) => graphql({ schema, source, contextValue: { client } });
    const { data, errors } = await ask('ann', '{ a: search b: search c: search }');
    expect(data).toEqual({ a: 'found', b: 'found', c: null });
    expect(errors.map(({ extensions }) => extensions)).toEqual([{ code: 'RATE_LIMITED', retryAfterMs: 60_000 }]);
    expect((await ask('bob', '{ search }')).data).toEqual({ search: 'found' });
  });
});

test('a handshake whose callback throws gets 500', async () => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  const { connect } = await serve(rateLimit({ limit: '9/1m', identify: () => JSON.parse('{') }));
  expect((await connect()).statusCode).toBe(500);
});
