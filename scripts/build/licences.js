// Collects the licences of the libraries whose code is copied into dist/.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const HEADING = `# Third-party licences

The files in this folder include code from the libraries below.
`;

function section(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const notices = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)\b/i.test(file));
  if (notices.length === 0) throw new Error(`${name} is bundled, but has no licence file to ship.`);
  const texts = notices.map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return `## ${name} ${version}${license ? ` (${license})` : ''}\n\n${texts.join('\n\n')}\n`;
}

/** Writes dist/THIRD-PARTY-LICENSES.md, given the paths of all the files that were bundled. */
export function writeLicences(files) {
  const folders = files.flatMap((file) => /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/.exec(file) ?? []);
  const sections = new Set([...new Set(folders)].map(section).sort());
  writeFileSync('dist/THIRD-PARTY-LICENSES.md', [HEADING, ...sections].join('\n'));
}
