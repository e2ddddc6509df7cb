import { RedisFault } from './faults.js';

// The small scripts that ask about the server itself.

/** The libraries that the main script uses. */
const LIBRARIES = ['struct', 'cjson', 'cmsgpack'];

/** A harmless use of each command that the main script needs. `SET` is first, since a full server refuses only a first write. */
const COMMANDS = ['set KEY 0 PX 1000', 'setrange KEY 0 0', 'mget KEY', 'pttl KEY', 'del KEY', 'time'];

/** The same for the commands that only the exact log needs. */
const LOG_COMMANDS = [
  'zadd KEY 0 0',
  'pexpire KEY 1000',
  'exists KEY',
  'zcard KEY',
  'zrange KEY 0 0',
  'zrangebyscore KEY 0 0',
  'zrank KEY 0',
  'zrem KEY 0',
  'zremrangebyscore KEY 0 0',
];

const nameOf = (command: string): string => command.split(' ')[0];

/**
 * Tries the libraries, and the commands in ARGV. It gives the name and the error of each that failed. KEYS[1] is for
 * strings and KEYS[2] for sorted sets. With two keys it is also refused wherever a batch is: across slots, or while a
 * slot moves.
 */
export const PROBE_SCRIPT = `
local failures = {}
${LIBRARIES.map((name) => `if not pcall(function() return next(${name}) end) then failures[#failures + 1] = '${name} ' end`).join('\n')}
for index, command in ipairs(ARGV) do
  local words = {}
  for word in command:gmatch('%S+') do
    words[#words + 1] = word == 'KEY' and KEYS[index > ${COMMANDS.length} and 2 or 1] or word
  end
  local reply = redis.pcall(unpack(words))
  if type(reply) == 'table' and reply.err then failures[#failures + 1] = words[1] .. ' ' .. reply.err end
end
return failures`;

/** The arguments of the probe script. */
export function probeArguments(withLog: boolean): string[] {
  return withLog ? [...COMMANDS, ...LOG_COMMANDS] : COMMANDS;
}

/** What a probe found wrong. */
export interface Finding {
  readonly fault: RedisFault;
  /** Whether every other algorithm than the exact log would work. */
  readonly onlyLog: boolean;
}

/** Reads the probe script's reply. Undefined means that all is well. */
export function findingIn(reply: unknown): Finding | undefined {
  if (!Array.isArray(reply)) throw new Error("the client did not return the script's reply");
  const failures = reply.map(String);
  if (failures.length === 0) return undefined;
  const onlyLog = failures.every((failure) => LOG_COMMANDS.map(nameOf).includes(nameOf(failure)));
  return { fault: faultIn(failures, onlyLog), onlyLog };
}

function faultIn(failures: readonly string[], onlyLog: boolean): RedisFault {
  const libraries = failures.map(nameOf).filter((name) => LIBRARIES.includes(name));
  if (libraries.length > 0) {
    const remedy = `Use a server whose Lua has these libraries, as Redis and Valkey do: ${LIBRARIES.join(', ')}.`;
    return new RedisFault(`its Lua has no ${libraries.join(' or ')} library`, remedy);
  }
  const denied = failures.filter((failure) => /ACL|NOPERM|can't run|Unknown \w+ command/i.test(failure)).map(nameOf);
  if (denied.length === 0) return new RedisFault(failures[0].replace(/^\w+ /, ''));
  const who = onlyLog ? 'slidingWindowLog needs. Other limiters are not affected' : 'every limiter needs';
  const remedy = `Add ${denied.map((name) => `+${name}`).join(' ')} to the Redis user's ACL.`;
  return new RedisFault(`the user may not run commands that ${who}`, remedy);
}

/** Gives the memory that the server uses, and its id. Some hosted servers have no id. */
export const MEMORY_SCRIPT = `
return {redis.call('INFO', 'memory'):match('used_memory:(%d+)') or '', redis.call('INFO', 'server'):match('run_id:(%w+)') or ''}`;

/** Reads the memory script's reply. A client can be set to give strings as Buffers. */
export function memoryIn(reply: unknown): { bytes: number; serverId: string } {
  const [bytes, serverId] = (reply as unknown[]).map(String);
  if (bytes === '') throw new Error('its INFO has no used_memory');
  return { bytes: Number(bytes), serverId };
}
