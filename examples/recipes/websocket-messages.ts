import type { Limiter } from 'headgate';
import type { RawData, WebSocket } from 'ws';

/** Passes on the messages that fit the limit. `key` is the user or the address, so reconnecting gives no fresh limit. */
export function limitMessages(socket: WebSocket, limiter: Limiter, key: string, handle: (data: RawData) => void): void {
  socket.on('message', async (data) => {
    const { allowed } = await limiter.consume(key);
    if (allowed) handle(data);
    else socket.close(1013, 'Too many messages. Try again later.');
  });
}
