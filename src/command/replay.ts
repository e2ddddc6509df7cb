import type { Command } from 'commander';
import { between, policyOption } from './options.js';

/** The options of `headgate replay`. */
export interface ReplayCommandOptions {
  policy: string;
  json?: boolean;
  html?: string;
  top: number;
  forwarded?: boolean;
}

const EXAMPLES = `
Logs are in the common or combined format, JSON, or the format of AWS load
balancers, Envoy or HAProxy; plain or gzipped. What Docker, Kubernetes, syslog
or journald put around a line is removed.
Several logs are merged by time, in whatever order they are given.

Examples:
  headgate replay --policy policy.yaml /var/log/nginx/access.log*
  headgate replay --policy policy.yaml --html report.html access.log.gz
  docker logs web | headgate replay --policy policy.yaml --json`;

/** Adds `headgate replay`. */
export function addReplayCommand(program: Command): void {
  program
    .command('replay')
    .summary('show who a policy would have refused, from access logs')
    .description(
      "Run access logs through a policy on the logs' own time, and show who would have been refused: by rule, endpoint and client, with each limit's peak usage.",
    )
    .argument('[logs...]', 'access logs; - or none for standard input')
    .addOption(policyOption())
    .option('--json', 'print the report as JSON')
    .option('--html <file>', 'also write the report as one self-contained page')
    .option('--top <count>', 'how many endpoints and clients to list', between(1, 10_000), 10)
    .option('--forwarded', "the logs' addresses are proxies': find clients by the policy's trustProxy")
    .addHelpText('after', EXAMPLES)
    .action(async (logs: string[], options: ReplayCommandOptions, command: Command) => {
      if (logs.length === 0 && process.stdin.isTTY) command.error('error: name a log, or pipe one in');
      const { runReplay } = await import('./run-replay.js');
      await runReplay(logs, options);
    });
}
