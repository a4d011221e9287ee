// Builds dist/ from lib/. With --no-types it leaves out the declarations, which take most of the time.
// - dist/ has an ES module for each source file. Bundlers take these, for browsers and for Node.
// - dist/cjs/ has the same code in a few CommonJS files, which load faster, and load in Jest. Node takes these.
//   Its `import` goes through a wrapper around them, so a process never holds two copies of a class.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { parseArgs } from 'node:util';
import { nodeResolve } from '@rollup/plugin-node-resolve';
import * as esbuild from 'esbuild';
import { rollup } from 'rollup';
import { bundleDeclarations, emitDeclarations } from './build-types.js';
import { entryPoints, isPackage, manifest } from './entry-points.js';

/** Slow to load and of no use to most programs, or, as avsc, perhaps not installed. */
const DEFERRED = /avsc|node:(?:crypto|https?|tls|worker_threads|zlib)/;
/** It has no CommonJS form, so dist/cjs/ holds a copy. */
const COPIED = 'hysnappy';

async function buildModules() {
  const sources = readdirSync('lib', { recursive: true }).filter((file) => /(?<!\.d)\.ts$/.test(file));
  await esbuild.build({
    entryPoints: sources.map((file) => `lib/${file}`),
    outdir: 'dist',
    target: 'es2022',
  });
  chmodSync(manifest.bin.millrace, 0o755);
}

/** A worker thread starts from text, since a user's bundler would leave a file behind. */
async function embedWorker() {
  const bundle = await rollup({
    input: 'dist/platform/worker-main.js',
    external: /^(node:|#)/,
    treeshake: { moduleSideEffects: false },
  });
  const [{ code }] = (await bundle.generate({})).output;
  const source = `${code}//# sourceURL=millrace-worker.js`;
  writeFileSync('dist/platform/worker-source.js', `export const workerSource = ${JSON.stringify(source)};\n`);
  rmSync('dist/platform/worker-main.js');
}

const forCommonJs = {
  resolveImportMeta: (name) => (name === 'url' ? "require('node:url').pathToFileURL(__filename).href" : null),
  // Jest's jsdom environment lacks these globals, or has old ones.
  intro: () => "const { TextDecoder, TextEncoder } = require('node:util'), { URL } = require('node:url');",
  banner: ({ moduleIds }) =>
    moduleIds.some((id) => id.includes(COPIED))
      ? `/*! ${COPIED}\n${readFileSync(`node_modules/${COPIED}/LICENSE`, 'utf8')}*/`
      : '',
  // As `import defer` would: the module loads when one of its exports is first read.
  renderChunk: (code) =>
    code.replaceAll(
      new RegExp(`^const (\\S+) = (require\\('(?:${DEFERRED.source})'\\));$`, 'gm'),
      'let $1 = new Proxy({}, { get: (_, name) => ($1 = $2)[name] });',
    ),
};

/** Gives the names that each entry point exports, by path. */
async function buildCommonJs() {
  const bundle = await rollup({
    input: Object.fromEntries(entryPoints.map(({ path }) => [path, `dist/${path}.js`])),
    external: (id) => isPackage(id) && id !== COPIED,
    treeshake: { moduleSideEffects: 'no-external' },
    plugins: [nodeResolve({ exportConditions: ['node'] }), forCommonJs],
  });
  const { output } = await bundle.write({
    dir: 'dist/cjs',
    chunkFileNames: 'chunks/[name].js',
    // Node reads all of an entry's file to find its exports, so the main one is kept small.
    manualChunks: { core: ['dist/client.js'] },
    format: 'cjs',
    generatedCode: { constBindings: true },
    exports: 'named',
    esModule: false,
    dynamicImportInCjs: false,
    externalLiveBindings: false,
    hoistTransitiveImports: false,
  });
  writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
  const entries = output.filter(({ isEntry }) => isEntry);
  for (const { fileName, exports } of entries) {
    const wrapper = `export { ${exports.join(', ')} } from './${posix.basename(fileName)}';\n`;
    writeFileSync(`dist/cjs/${fileName.replace(/js$/, 'mjs')}`, wrapper);
  }
  return Object.fromEntries(entries.map(({ name, exports }) => [name, exports]));
}

const { values: flags } = parseArgs({ options: { 'no-types': { type: 'boolean' } } });
rmSync('dist', { recursive: true, force: true });
const declarations = flags['no-types'] ? undefined : emitDeclarations();
await buildModules();
await embedWorker();
const values = await buildCommonJs();
if (await declarations) await bundleDeclarations(values);
