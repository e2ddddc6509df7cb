// Writes policy.schema.json. Run `npm run schema` after a change to src/policy/schema.ts.
import { execSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { toJSONSchema } from 'zod';
import { policySchema } from '../src/policy/schema.js';

/** The JSON Schema of a policy file, in draft 7, which all editors know. */
export const jsonSchema = toJSONSchema(policySchema, { io: 'input', target: 'draft-7' });

if (process.argv[1] === import.meta.filename) {
  writeFileSync('policy.schema.json', JSON.stringify(jsonSchema, undefined, 2));
  execSync('npx biome format --write policy.schema.json');
}
