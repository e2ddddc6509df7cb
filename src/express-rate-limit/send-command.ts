import type { MaybePromise } from '../common/maybe-promise.js';
import type { Connection } from '../stores/redis/connection.js';

/** What Redis answers. */
export type RedisReply = boolean | number | string | (boolean | number | string)[];

/** Sends one raw command, such as `(...args) => client.sendCommand(args)`. */
export type SendCommandFn = (...command: string[]) => MaybePromise<unknown>;

/** A command, with what node-redis needs to route it on a Cluster. */
export interface SendCommandClusterDetails {
  key?: string;
  isReadOnly: boolean;
  command: string[];
}

/** Sends one raw command to a Cluster. */
export type SendCommandClusterFn = (details: SendCommandClusterDetails) => MaybePromise<unknown>;

/** The connection over a bare function. It cannot tell whether its client is connected, so only silence shows that. */
export function connectionOver(send: SendCommandClusterFn, sharded: boolean): Connection {
  const run = async (name: string, script: string, keys: string[], args: string[]): Promise<unknown> =>
    send({ key: keys[0], isReadOnly: false, command: [name, script, String(keys.length), ...keys, ...args] });
  // In lower case, or iovalkey finds no keys in the command.
  return {
    sharded,
    obstacle: () => undefined,
    eval: (script, keys, args) => run('eval', script, keys, args),
    evalSha: (sha, keys, args) => run('evalsha', sha, keys, args),
  };
}
