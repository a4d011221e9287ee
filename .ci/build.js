// Compiles lib/ to dist/, keeps the declarations that the entry points reach, and adds each one's CommonJS face.
// `require()` loads the same ES modules as `import`, so a process never holds two copies of a class.
// Only the declarations are copied, because TypeScript wants CommonJS types for a CommonJS caller.
// build-browser.js writes dist/browser/ meanwhile. Nothing is done if dist/ was built from these very sources.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { posix } from 'node:path';

/** Our types name `Symbol.asyncDispose`, which the user's `lib` setting may not have. */
const DISPOSABLE = '/// <reference lib="esnext.disposable" />\n';

const STAMP = 'dist/.sources';

const { exports, bin } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values(exports).filter((target) => target.require);

function hashSources() {
  const scripts = ['lib', '.ci'].flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`),
  );
  const hash = createHash('sha256');
  for (const file of ['package.json', 'package-lock.json', 'tsconfig.json', ...scripts.sort()]) {
    if (/\.(ts|js|json)$/.test(file) && existsSync(file)) hash.update(file).update(readFileSync(file));
  }
  return hash.digest('hex');
}

async function compile() {
  rmSync('dist', { recursive: true, force: true });
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const run = (script) => once(spawn(process.execPath, [script], { stdio: 'inherit' }), 'exit');
  const exits = await Promise.all([tsc, '.ci/build-browser.js'].map(run));
  if (exits.some(([status]) => status !== 0)) process.exit(1);
}

async function shipDeclarations() {
  // It loads the compiler, which is slow.
  const { declarationOf, publicDeclarations } = await import('./declarations.js');
  const entryFiles = entries.map((entry) => declarationOf(entry.import));
  const shipped = publicDeclarations(entryFiles);
  for (const file of readdirSync('dist', { recursive: true })) {
    if (file.endsWith('.d.ts')) rmSync(`dist/${file}`);
  }
  for (const [file, text] of shipped) {
    writeFileSync(file, entryFiles.includes(file) ? DISPOSABLE + text : text);
    cpSync(file, file.replace('dist/', 'dist/cjs/'));
  }
}

const sources = hashSources();
if (existsSync(STAMP) && readFileSync(STAMP, 'utf8') === sources) process.exit();

await compile();
await shipDeclarations();

writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
for (const entry of entries) {
  const esModule = posix.relative(posix.dirname(entry.require), entry.import);
  writeFileSync(entry.require, `module.exports = require('${esModule}');\n`);
}
chmodSync(bin.millrace, 0o755);
writeFileSync(STAMP, sources);
