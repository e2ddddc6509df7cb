import { readdirSync } from 'node:fs';
import { defineConfig } from 'vitest/config';
import { TIERS, tiersOf } from './scripts/tiers.js';

const files = readdirSync(new URL('test', import.meta.url), { recursive: true }).filter((file) =>
  file.endsWith('.test.ts'),
);

export default defineConfig({
  test: {
    setupFiles: ['test/support/setup.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    projects: Object.entries(TIERS).map(([name, { env }]) => ({
      extends: true,
      test: {
        name,
        include: files.filter((file) => tiersOf(file).includes(name)).map((file) => `test/${file}`),
        env: { ...env, TEST_TIER: name },
      },
    })),
  },
});
