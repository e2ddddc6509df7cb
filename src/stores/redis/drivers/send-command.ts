import type { MaybePromise } from '../../../common/maybe-promise.js';
import type { Driver } from './driver.js';

/** Sends one raw command and gives its reply, such as `(command, ...args) => client.send(command, args)`. */
export type SendCommand = (command: string, ...args: string[]) => MaybePromise<unknown>;

/** Sends one raw command. `key` is its first key, by which a Cluster client can route it. */
export type SendRouted = (command: [string, ...string[]], key: string | undefined) => MaybePromise<unknown>;

/** The driver for a client that is hidden behind a function. Only silence or an error shows that it is not connected. */
export function sendCommandDriver(send: SendRouted, isCluster: boolean): Driver {
  const run = async (name: string, script: string, keys: string[], args: string[]): Promise<unknown> =>
    send([name, script, String(keys.length), ...keys, ...args], keys[0]);
  return {
    isCluster,
    keepsOrder: true,
    events: undefined,
    state: () => 'ready',
    // In lower case, or iovalkey finds no keys in the command.
    eval: (script, keys, args) => run('eval', script, keys, args),
    evalSha: (sha, keys, args) => run('evalsha', sha, keys, args),
    // The server is asked to close this one connection, and then the client reconnects by itself.
    async reconnect(_slot, symptom): Promise<void> {
      if (isCluster || symptom === 'silent') return;
      const [, id, address] = /\bid=(\d+) addr=(\S+)/.exec(String(await send(['client', 'info'], undefined))) ?? [];
      if (id !== undefined) await send(['client', 'kill', 'id', id, 'addr', address, 'skipme', 'no'], undefined);
    },
  };
}
