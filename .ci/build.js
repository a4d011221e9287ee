// Compiles lib/ to dist/, keeps the declarations that the entry points reach, and adds each one's CommonJS face.
// `require()` loads the same ES modules as `import`, so a process never holds two copies of a class.
// Only the declarations are copied, because TypeScript wants CommonJS types for a CommonJS caller.
import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { posix, sep } from 'node:path';

/** Our types name `Symbol.asyncDispose`, which the user's `lib` setting may not have. */
const DISPOSABLE = '/// <reference lib="esnext.disposable" />\n';

const { exports, bin } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values(exports).filter((target) => target.require);
const declarationOf = (file) => posix.normalize(file).replace(/\.js$/, '.d.ts');

function compile() {
  rmSync('dist', { recursive: true, force: true });
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const { status } = spawnSync(process.execPath, [tsc], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

function reachedDeclarations() {
  const reached = new Set(entries.map((entry) => declarationOf(entry.import)));
  // A Set's iterator also visits what is added on the way.
  for (const file of reached) {
    const code = readFileSync(file, 'utf8').replace(/\/\*.*?\*\//gs, '');
    for (const [, path] of code.matchAll(/\b(?:from |import |import\()['"](\.[^'"]+)/g)) {
      reached.add(declarationOf(posix.join(posix.dirname(file), path)));
    }
  }
  return reached;
}

compile();

for (const entry of entries) {
  const file = declarationOf(entry.import);
  writeFileSync(file, DISPOSABLE + readFileSync(file, 'utf8'));
}
const reached = reachedDeclarations();
for (const name of readdirSync('dist', { recursive: true })) {
  const path = name.replaceAll(sep, '/');
  if (reached.has(`dist/${path}`)) cpSync(`dist/${path}`, `dist/cjs/${path}`);
  else if (path.endsWith('.d.ts')) rmSync(`dist/${path}`);
}

writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
for (const entry of entries) {
  const esModule = posix.relative(posix.dirname(entry.require), entry.import);
  writeFileSync(entry.require, `module.exports = require('${esModule}');\n`);
}
chmodSync(bin.millrace, 0o755);
