import { InvalidArgumentError, Option } from 'commander';

/** `--policy`, which every command requires. */
export function policyOption(): Option {
  return new Option('-p, --policy <file>', 'the policy file, in YAML or JSON').makeOptionMandatory();
}

/** `--redis`. The environment can give it too, which keeps a password out of the process list. */
export function redisOption(): Option {
  return new Option('--redis <url>', 'a Redis server, as redis://[user:password@]host[:port][/database]').env(
    'HEADGATE_REDIS_URL',
  );
}

/** The parser of an option that is a whole number. */
export function between(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Pass a whole number from ${least} to ${most}.`);
  };
}
