import { InvalidArgumentError, Option } from 'commander';
import { REDIS_URL_FORMS } from './redis-url.js';

/** `--policy`, which every command requires. */
export function policyOption(): Option {
  return new Option('-p, --policy <file>', 'the policy file, in YAML or JSON').makeOptionMandatory();
}

/** `--redis`. The environment can give it too, which keeps a password out of the process list. */
export function redisOption(): Option {
  return new Option('--redis <url>', 'a Redis server, Cluster or set of Sentinels').env('HEADGATE_REDIS_URL');
}

/** The help text for `--redis`. */
export const REDIS_URL_HELP = `
Redis URLs (write rediss for TLS):
  ${Object.values(REDIS_URL_FORMS).join('\n  ')}`;

/** The parser of an option that is a whole number. */
export function between(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Pass a whole number from ${least} to ${most}.`);
  };
}
