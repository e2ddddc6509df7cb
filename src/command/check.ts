import type { Command } from 'commander';
import { policyOption, REDIS_URL_HELP, redisOption } from './options.js';

/** The options of `headgate check`. */
export interface CheckFlags {
  policy: string;
  redis?: string;
}

const EXAMPLES = `
Examples:
  headgate check --policy policy.yaml
  headgate check --policy policy.yaml --redis redis://localhost:6379`;

/** Adds `headgate check`. */
export function addCheckCommand(program: Command): void {
  program
    .command('check')
    .summary('validate a policy, say what it allows, and try Redis')
    .description(
      "Validate a policy and say in words what each rule allows. With --redis, also try the server's version, scripts, latency and eviction policy.",
    )
    .addOption(policyOption())
    .addOption(redisOption())
    .addHelpText('after', REDIS_URL_HELP)
    .addHelpText('after', EXAMPLES)
    .action(async (options: CheckFlags) => (await import('./run-check.js')).runCheck(options));
}
