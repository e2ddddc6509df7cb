import { execFile } from 'node:child_process';
import { resolve } from 'node:path';

export const COMMAND = resolve('dist/esm/command/main.js');

/** Runs a program to its end, and gives its exit code and output. */
export function execute(program, args, { input = '', env = {} } = {}) {
  return new Promise((done) => {
    const options = { env: { ...process.env, HEADGATE_REDIS_URL: undefined, ...env } };
    const child = execFile(program, args, options, (_, stdout, stderr) =>
      done({ code: child.exitCode, stdout, stderr }),
    );
    // A command that fails early never reads its input.
    child.stdin.on('error', () => {}).end(input);
  });
}

/** Runs the built command. */
export const headgate = (args, options) => execute(process.execPath, [COMMAND, ...args], options);
