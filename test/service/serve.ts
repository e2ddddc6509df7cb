import { onTestFinished } from 'vitest';
import { COMMAND } from '../command/command.js';
import { eventually, freePort, startServer } from '../support/process.js';
import { policyFile } from './support.js';

export const SERVE = [COMMAND, 'serve'];

/** Runs the built `headgate serve` for one test. */
export async function serve(args = [], env = {}) {
  const file = policyFile();
  const port = await freePort();
  const all = [...SERVE, '--policy', file, '--port', String(port), '--admin-port', '0', ...args];
  const server = await startServer(process.execPath, all, port, { env });
  onTestFinished(() => server.stop());
  const says = (pattern) => eventually(() => pattern.exec(server.output()), { what: String(pattern) });
  const [, adminUrl] = await says(/metrics at (\S+)\./);
  return { ...server, file, port, url: `http://127.0.0.1:${port}`, adminUrl, says };
}
