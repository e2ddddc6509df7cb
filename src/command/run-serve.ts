import { logRefusals } from '../metrics/prometheus/index.js';
import { isLoopback, toToken } from '../server/access.js';
import { memoryStore } from '../stores/memory/index.js';
import { redisStore } from '../stores/redis/index.js';
import { redisClient } from './redis.js';
import { parseRedisUrl } from './redis-url.js';
import { type Port, type Service, type ServiceOptions, startService } from './serve/service.js';
import { print } from './terminal.js';

/** The options of `headgate serve`. */
export interface ServeFlags {
  policy: string;
  redis?: string;
  processes: number;
  port: number;
  host: string;
  token?: string;
  adminPort?: number;
  adminHost: string;
  adminToken?: string;
  logRefusals?: boolean;
}

/** Ends the command because its command line is wrong. */
type Misuse = (message: string) => never;

/** Runs the service until it is told to stop. */
export async function runServe(flags: ServeFlags, misuse: Misuse): Promise<void> {
  const { policy: policyFile, redis, processes, host, port, token, adminHost, adminPort, adminToken } = flags;
  const decisions = checkPort('--', { host, port, token }, misuse);
  const admin =
    adminPort === undefined
      ? undefined
      : checkPort('--admin-', { host: adminHost, port: adminPort, token: adminToken }, misuse);

  // The service must go on deciding when its log cannot be written, as when the disk is full.
  process.stdout.removeAllListeners('error').on('error', () => {});

  const target = redis === undefined ? undefined : parseRedisUrl(redis);
  const client = target && (await redisClient(target));
  client?.on('error', warnOfWrongDatabase);
  try {
    const store = client === undefined ? memoryStore() : redisStore({ client, processes, logger: { warn } });
    const onEngine = flags.logRefusals ? logAsJson : undefined;
    const service = await startService({ policyFile, store, decisions, admin, onEngine });
    const stopping = obeySignals(service, policyFile);
    print([
      `Deciding by ${policyFile} at ${service.url}, counting in ${target?.description ?? 'memory'}.`,
      service.adminUrl
        ? `Live page and metrics at ${service.adminUrl}.`
        : 'Add --admin-port for the live page and metrics.',
    ]);
    await stopping;
    print(['Finishing the requests under way.']);
    await service.drain();
    await store.close();
  } finally {
    client?.disconnect();
  }
}

/** Checks that a port has a valid token, if it needs one. `prefix` starts the names of this port's options. */
function checkPort(prefix: string, port: Port, misuse: Misuse): Port {
  if (port.token === undefined) {
    if (isLoopback(port.host)) return port;
    return misuse(`${prefix}host ${port.host} can be reached from other machines, so it needs ${prefix}token.`);
  }
  try {
    return { ...port, token: toToken(`${prefix}token`, port.token) };
  } catch (error) {
    return misuse((error as Error).message);
  }
}

/** Reloads on SIGHUP, and resolves on SIGTERM or SIGINT. */
function obeySignals(service: Service, policyFile: string): Promise<unknown> {
  let reloading = Promise.resolve();
  // Reloads run one at a time, so that an older policy never replaces a newer one.
  process.on('SIGHUP', () => {
    reloading = reloading.then(service.reload).then(
      () => print([`Reloaded ${policyFile}.`]),
      (error: Error) => warn(`${error.message}\nThe policy from before stays in force.`),
    );
  });
  // The handlers stay: under npx a signal can come twice, and the second must not cut the drain short.
  return new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
}

/** When SELECT fails, ioredis goes on in database 0. Decisions then succeed, so the store has nothing to report. */
function warnOfWrongDatabase({ message, command }: Error & { command?: { name: string } }): void {
  if (command?.name === 'select') warn(`Counting in database 0, because Redis refused the one in the URL: ${message}`);
}

function warn(message: string): void {
  print(message.split('\n'), process.stderr);
}

const logAsJson: ServiceOptions['onEngine'] = (engine) => {
  logRefusals(engine, { logger: { warn: (record) => print([JSON.stringify({ time: new Date(), ...record })]) } });
};
