import { invalid } from '../common/errors.js';
import type { MaybePromise } from '../common/maybe-promise.js';
import { checkFunction } from '../common/options.js';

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

/** The two ways to reach Redis, of which a store takes one. */
export interface Senders {
  sendCommand?: SendCommandFn;
  sendCommandCluster?: SendCommandClusterFn;
}

/** Whichever function was passed, in the Cluster's form. It is called with `store` as its `this`. */
export function senderOf({ sendCommand, sendCommandCluster }: Senders, store: object): SendCommandClusterFn {
  if (sendCommandCluster === undefined) {
    checkFunction('sendCommand', sendCommand);
    return ({ command }) => sendCommand?.apply(store, command);
  }
  if (sendCommand !== undefined) {
    throw invalid('INVALID_OPTION', 'sendCommand', sendCommand, 'Leave it out when passing sendCommandCluster.');
  }
  checkFunction('sendCommandCluster', sendCommandCluster);
  return sendCommandCluster.bind(store);
}
