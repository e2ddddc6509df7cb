import { withoutSecrets } from '../../common/errors.js';

/** An error of Redis or its client, in a form that is safe to log. */
export class RedisFault extends Error {
  override readonly name = 'RedisFault';

  /** `remedy` is a sentence that says what to do, for a cause that will not pass by itself. */
  constructor(
    message: string,
    readonly remedy?: string,
  ) {
    super(message);
  }
}

/** Redis quotes the arguments of a command that it does not know, and those can be a password or an API key. */
const QUOTED_ARGUMENTS = /,? with args beginning with.*/s;

/** The text of a client's error, without secrets. The error itself is never passed on: ioredis puts the command on it. */
export function messageOf(error: unknown): string {
  const { message, code } = (error ?? {}) as Partial<NodeJS.ErrnoException>;
  return withoutSecrets(String(message || code || error).replace(QUOTED_ARGUMENTS, ''));
}

/** Whether the message is a server's answer, which starts with a code in capitals. If not, the connection failed. */
export const isReply = (message: string): boolean => /^[A-Z]{3,} /.test(message) || isCrossSlot(message);

/** Whether the server wants all keys of a command in one hash slot. Some clients put the code in their own words. */
export const isCrossSlot = (message: string): boolean => /CROSSSLOT/i.test(message);

/** Whether the connection leads to a replica. One in cluster mode points to its primary with `MOVED`. */
export const isReadOnly = (message: string): boolean => /\bREADONLY |^MOVED /.test(message);

/** Whether a script was stopped for lack of a permission or a Lua library. Not every version of Redis says which. */
export const isUnmetNeed = (message: string): boolean =>
  /ACL failure in script|executing the script can't run|Unknown \w+ command called from|\bglobal\b.* '\w+'/i.test(
    message,
  );

const REMEDIES: readonly (readonly [RegExp, string])[] = [
  [/^MOVED /, 'If this is a Cluster of several primaries, pass a Cluster client.'],
  [/^NOPERM .*\bkeys?\b/, "Let the Redis user reach the store's keys: add ~, the prefix and * to its ACL."],
  [/^NOPERM /, "Add +eval +evalsha to the Redis user's ACL."],
  [/^(NOAUTH|WRONGPASS) /, "Check the client's user name and password."],
  [/^ERR unknown command/, 'Use a server that runs Lua scripts.'],
];

/** The fault for an error's message, with its remedy if one is known. */
export function faultFor(message: string): RedisFault {
  return new RedisFault(message, REMEDIES.find(([pattern]) => pattern.test(message))?.[1]);
}
