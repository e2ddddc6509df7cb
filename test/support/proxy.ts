import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

export type TcpProxy = Awaited<ReturnType<typeof startProxy>>;

/**
 * A TCP proxy to a loopback port. It stands in for a network that can be slow or lose bytes, and for a host name that
 * can lead elsewhere. `rewrite` changes what clients send, to imitate a server that lacks something.
 */
export async function startProxy(targetPort: number, rewrite = (text: string) => text) {
  const sockets = new Set<Socket>();
  const silenced = new WeakSet<Socket>();
  let losing = false;
  let delayMs = 0;
  let connections = 0;

  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: targetPort, host: '127.0.0.1', noDelay: true });
    // TCP never skips bytes: once a reply is lost, so is all that follows it on that connection.
    let lost = false;
    let relayed = Promise.resolve();
    connections++;
    near.on('data', (chunk) => {
      if (!silenced.has(near)) far.write(rewrite(chunk.toString('latin1')), 'latin1');
    });
    far.on('data', (chunk) => {
      lost ||= losing || silenced.has(far);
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
    /** How many connections have been opened. */
    connections: () => connections,
    /** From now until `cut`, commands arrive and their replies do not. */
    loseReplies() {
      losing = true;
    },
    /** New connections get their replies again. Those that have lost one stay silent. */
    keepReplies() {
      losing = false;
    },
    /** The connections that are open stay open and carry nothing more. New ones work. */
    silence() {
      for (const socket of sockets) silenced.add(socket);
    },
    /** New connections go to another port. Those that are open stay where they are. */
    redirect(port: number) {
      targetPort = port;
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
