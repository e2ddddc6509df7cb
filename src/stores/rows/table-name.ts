import { invalid } from '../../common/errors.js';

/** Postgres cuts a longer name short. */
const IDENTIFIER = /^[A-Za-z_]\w{0,62}$/;

/** The `table` option, checked and quoted for SQL. With `inSchema`, it may be `'schema.table'`. */
export function toTableName(table: unknown = 'headgate', { inSchema = false } = {}): string {
  const parts = typeof table === 'string' ? table.split('.') : [''];
  if (parts.length <= (inSchema ? 2 : 1) && parts.every((part) => IDENTIFIER.test(part))) {
    return parts.map((part) => `"${part}"`).join('.');
  }
  const example = inSchema ? "'headgate' or 'app.rate_limits'" : "'headgate'";
  throw invalid('INVALID_OPTION', 'table', table, `Pass up to 63 letters, digits and underscores, such as ${example}.`);
}
