// Writes policy.schema.json again, after a change to src/policy/schema.ts.
import { execSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { toJsonSchema } from '../../src/policy/schema.js';

writeFileSync('policy.schema.json', JSON.stringify(toJsonSchema(), undefined, 2));
execSync('npx biome format --write policy.schema.json');
