import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A TCP proxy to a loopback port, standing in for a network that can be slow or lose replies. */
export async function startProxy(targetPort: number) {
  const sockets = new Set<Socket>();
  let losing = false;
  let delayMs = 0;

  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: targetPort, host: '127.0.0.1', noDelay: true });
    // TCP never skips bytes: once a reply is lost, so is all that follows it on that connection.
    let lost = false;
    let relayed = Promise.resolve();
    near.pipe(far);
    far.on('data', (chunk) => {
      lost ||= losing;
      if (lost) return;
      const due = delayMs > 0 && new Promise((resolve) => setTimeout(resolve, delayMs));
      relayed = relayed.then(() => due).then(() => void near.write(chunk));
    });
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on('error', () => {});
      socket.on('close', () => {
        sockets.delete(socket);
        near.destroy();
        far.destroy();
      });
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  /** Breaks every connection. New ones work. */
  function cut() {
    losing = false;
    for (const socket of sockets) socket.destroy();
  }

  return {
    port: (server.address() as AddressInfo).port,
    cut,
    /** From now until `cut`, commands arrive and their replies do not. */
    loseReplies() {
      losing = true;
    },
    delayReplies(ms: number) {
      delayMs = ms;
    },
    async stop() {
      const closed = once(server.close(), 'close');
      cut();
      await closed;
    },
  };
}
