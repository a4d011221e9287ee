// Compiles lib/ to dist/, then adds the CommonJS face of each entry point.
// `require()` loads the same ES modules as `import`, so a process never holds two copies of a class.
// Only the declarations are copied, because TypeScript wants CommonJS types for a CommonJS caller.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { posix } from 'node:path';

const { exports, bin } = JSON.parse(readFileSync('package.json', 'utf8'));
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, [tsc], { stdio: 'inherit' });

for (const file of readdirSync('dist', { recursive: true })) {
  if (file.endsWith('.d.ts')) cpSync(`dist/${file}`, `dist/cjs/${file}`);
}
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
for (const entry of Object.values(exports).filter((target) => target.require)) {
  const esModule = posix.relative(posix.dirname(entry.require), entry.import);
  writeFileSync(entry.require, `module.exports = require('${esModule}');\n`);
}
chmodSync(bin.millrace, 0o755);
