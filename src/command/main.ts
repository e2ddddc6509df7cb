#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { HeadgateError } from '../common/errors.js';
import { addCheckCommand } from './check.js';
import { addReplayCommand } from './replay.js';
import { addServeCommand } from './serve.js';
import { print } from './terminal.js';

const FAILED = 1;
const WRONG_USAGE = 2;

const EXIT_CODES = `
Exit codes:
  0  Done. Refusals in a replay, and warnings, are not failures.
  ${FAILED}  A policy, a log or Redis cannot be used.
  ${WRONG_USAGE}  The command line is wrong.`;

/** Each command imports its implementation only when it runs, so that `--help` is quick. */
function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('headgate/package.json');
  const program = new Command('headgate')
    .description('Check a rate-limit policy, try it on access logs, and serve its decisions.')
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text) => print([withoutUrls(text.trimEnd())], process.stderr) })
    .showHelpAfterError('Add --help to see the options.')
    .addHelpText('afterAll', EXIT_CODES);
  addCheckCommand(program);
  addReplayCommand(program);
  addServeCommand(program);
  return program;
}

/** Hides the credentials in URLs. Commander quotes a mistyped option, such as `--rediss=URL`, with its value. */
function withoutUrls(text: string): string {
  return text.replace(/:\/\/.*@/g, '://…@').replaceAll('\n', ' ');
}

// A reader such as `head` may close the pipe once it has seen enough.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});
// If standard error cannot be written, there is nowhere to say so. That is no reason to stop a command.
process.stderr.on('error', () => {});

try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : WRONG_USAGE;
  } else if (error instanceof HeadgateError) {
    print(error.message.split('\n'), process.stderr);
    process.exitCode = FAILED;
  } else {
    throw error;
  }
}
