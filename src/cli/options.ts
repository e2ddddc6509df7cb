import { Option } from 'commander';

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
