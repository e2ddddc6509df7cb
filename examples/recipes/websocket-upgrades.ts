import { type Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { RateLimitMiddleware } from 'headgate/express';
import type { WebSocketServer } from 'ws';

/** Puts `limit` in front of WebSocket handshakes. Make `sockets` with `{ noServer: true }`. */
export function limitUpgrades(server: Server, sockets: WebSocketServer, limit: RateLimitMiddleware): void {
  server.on('upgrade', (request, socket: Socket, head) => {
    socket.on('error', () => socket.destroy());
    // An upgrade comes with no response, so this makes one for a refusal to be written to.
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.assignSocket(socket);
    response.on('finish', () => socket.destroySoon());

    limit(request, response, (error) => {
      if (error) {
        console.error(error);
        response.writeHead(500).end();
        return;
      }
      response.detachSocket(socket);
      sockets.handleUpgrade(request, socket, head, (client) => sockets.emit('connection', client, request));
    });
  });
}
