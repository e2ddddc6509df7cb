import { type Command, Option } from 'commander';
import { between, policyOption, REDIS_URL_HELP, redisOption } from './options.js';
import type { ServeFlags } from './run-serve.js';

const LOOPBACK = '127.0.0.1';

const MORE_HELP = `
Endpoints:
  POST /v1/check     for applications: { method, path, address, headers?, id?, tier?, cost? }
  /v1/forward-auth   for Caddy and Traefik
  /v1/nginx          for nginx's auth_request
  /v1/envoy/*        for Envoy's ext_authz
  /healthz           on both ports
  /, /metrics        on the admin port: the live page, and Prometheus's metrics

Signals:
  SIGHUP reloads the policy and keeps the counters. SIGTERM finishes the requests under way, then exits.

Example:
  headgate serve --policy policy.yaml --redis redis://localhost --admin-port 8430`;

/** Adds `headgate serve`. */
export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('decide requests for gateways, and for applications in any language')
    .addOption(policyOption())
    .addOption(redisOption())
    .option(
      '--processes <n>',
      'how many services share the Redis; they split each limit while it is down',
      between(1, 1e6),
      1,
    )
    .option('--port <n>', 'the port for decisions', between(0, 65535), 8429)
    .option('--host <address>', 'its address; any but loopback needs --token', LOOPBACK)
    .addOption(new Option('--token <secret>', 'what callers of that port must send').env('HEADGATE_TOKEN'))
    .option('--admin-port <n>', 'opens a port for the live page and metrics', between(0, 65535))
    .option('--admin-host <address>', 'its address; any but loopback needs --admin-token', LOOPBACK)
    .addOption(new Option('--admin-token <secret>', 'what its visitors must give').env('HEADGATE_ADMIN_TOKEN'))
    .option('--log-refusals', 'write refusals to standard output as JSON lines, 60 a minute at most')
    .addHelpText('after', REDIS_URL_HELP)
    .addHelpText('after', MORE_HELP)
    .action(async (flags: ServeFlags, command: Command) => {
      const { runServe } = await import('./run-serve.js');
      await runServe(flags, (message) => command.error(`error: ${message}`));
    });
}
