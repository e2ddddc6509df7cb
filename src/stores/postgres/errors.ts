// Postgres's error codes are listed in appendix A of its manual.

/** The code of the error for a table that does not exist. */
export const UNDEFINED_TABLE = '42P01';

const OTHER_TABLE = 'Another table has this name. Pass a different `table`.';
const CREDENTIALS = "Check the client's user and password, and the server's pg_hba.conf.";

/** What to do about the errors that do not pass by themselves. */
const REMEDIES: Readonly<Record<string, string | undefined>> = {
  '25006': 'Connect to the primary server, with a role that may write.',
  '28000': CREDENTIALS,
  '28P01': CREDENTIALS,
  '3D000': "Create the database, or correct its name in the client's options.",
  '3F000': 'Create the schema, or correct `table`.',
  '42501': 'Grant the role SELECT, INSERT, UPDATE and DELETE on the table, or CREATE on its schema.',
  '42703': OTHER_TABLE,
  '42804': OTHER_TABLE,
  '42P10': OTHER_TABLE,
  [UNDEFINED_TABLE]: 'Create the table with the SQL in docs/postgres.md, or leave out `createTable: false`.',
  '53100': "Free some space on the server's disk.",
  '53300': "Make the pools smaller, raise the server's max_connections, or use a pooler such as PgBouncer.",
};

/** The code that Postgres or the socket gave an error. */
export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code);
}

/** Whether somebody must act before the same statements can succeed. */
export function isLasting(error: unknown): boolean {
  return REMEDIES[codeOf(error)] !== undefined;
}

/** The error as the store reports it: with a remedy if it is lasting, and never with an empty message. */
export function explained(error: unknown): unknown {
  // Node gives one error for each address of a host name such as localhost, inside an error that has no message.
  if (error instanceof AggregateError && error.message === '') return error.errors[0];
  return isLasting(error) ? Object.assign(error as Error, { remedy: REMEDIES[codeOf(error)] }) : error;
}
