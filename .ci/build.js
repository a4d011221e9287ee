// Builds dist/ from lib/, with Rolldown. With --no-types it leaves out the declarations, which take most of the time.
// - dist/ has an ES module for each source file. Bundlers take these, for browsers and for Node.
// - dist/cjs/ has the same code in a few CommonJS files, which load faster, and load in Jest. Node takes these.
//   Its `import` goes through a wrapper around them, so a process never holds two copies of a class.
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'rolldown';
import { entryPoints, isPackage, manifest } from './entry-points.js';

/** It has no CommonJS form, so dist/cjs/ holds a copy. */
const COPIED = 'hysnappy';
const WORKER_MAIN = 'lib/platform/worker-main.ts';
const PULSAR_CLIENT = 'pulsar-client/index';
/** Resolves `#platform` and the like to Node's source files. */
const FROM_SOURCE = { conditionNames: ['millrace-source', 'node', 'import'] };

const entries = Object.fromEntries(entryPoints.map(({ path }) => [path, `lib/${path}.ts`]));
const isImported = (id) => isPackage(id) || id.startsWith('#');

/** A worker thread starts from text, since a user's bundler would leave a file behind. */
async function embeddedWorker() {
  const treeshake = { moduleSideEffects: false };
  const { output } = await build({ input: WORKER_MAIN, external: isImported, treeshake, write: false });
  const source = JSON.stringify(`${output[0].code}\n//# sourceURL=millrace-worker.js`);
  return {
    name: 'embedded-worker',
    load: (id) => (id.endsWith('worker-source.ts') ? `export const workerSource = ${source};` : null),
  };
}

async function buildModules(plugins) {
  const input = readdirSync('lib', { recursive: true })
    .map((file) => `lib/${file.replaceAll('\\', '/')}`)
    .filter((file) => file.endsWith('.ts') && file !== WORKER_MAIN);
  await build({
    input,
    external: isImported,
    platform: 'neutral',
    // An inlined constant leaves a bare import behind, of which users' bundlers warn.
    optimization: { inlineConst: false },
    plugins,
    output: { dir: 'dist', preserveModules: true, preserveModulesRoot: 'lib', comments: { jsdoc: false } },
  });
  chmodSync(manifest.bin.millrace, 0o755);
}

async function buildCommonJs(plugins) {
  const licence = `/*! ${COPIED}\n${readFileSync(`node_modules/${COPIED}/LICENSE`, 'utf8')}*/`;
  const { output } = await build({
    input: entries,
    platform: 'node',
    resolve: FROM_SOURCE,
    external: (id) => isPackage(id) && id !== COPIED,
    treeshake: { moduleSideEffects: 'no-external' },
    plugins,
    output: {
      dir: 'dist/cjs',
      format: 'cjs',
      // One character beyond Latin-1 makes V8 keep a whole file's text at two bytes for each.
      charset: 'ascii',
      chunkFileNames: 'chunks/[name].js',
      // Node reads all of an entry's file to find its exports, and each further file slows the start.
      codeSplitting: { groups: [{ name: 'core', test: (id) => id === resolve('lib/client.ts') }] },
      exports: 'named',
      esModule: false,
      strict: true,
      dynamicImportInCjs: false,
      externalLiveBindings: false,
      generatedCode: { symbols: false },
      comments: { jsdoc: false },
      banner: ({ moduleIds }) => (moduleIds.some((id) => id.includes(COPIED)) ? licence : ''),
      // Jest's jsdom environment lacks these globals, or has old ones.
      intro: "const { TextDecoder, TextEncoder } = require('node:util'), { URL } = require('node:url');",
    },
  });
  writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
  for (const { name, exports } of output.filter(({ isEntry }) => isEntry)) {
    const wrapper = `export { ${exports.join(', ')} } from './${posix.basename(name)}.js';\n`;
    writeFileSync(`dist/cjs/${name}.mjs`, wrapper);
  }
}

/** Only what the entry points reach, so that a user's compiler never reads our internals. */
async function buildDeclarations() {
  const { dts } = await import('rolldown-plugin-dts');
  const { output } = await build({
    input: entries,
    external: isPackage,
    resolve: FROM_SOURCE,
    treeshake: { moduleSideEffects: false },
    plugins: [dts({ emitDtsOnly: true, compilerOptions: { noCheck: true } })],
    checks: { pluginTimings: false },
    output: { chunkFileNames: 'chunks/[name].js', minifyInternalExports: false },
    write: false,
  });
  for (const { fileName, code } of output) {
    // pulsar-client's classes are structural types, so that a test's plain object can stand in for one.
    // The others name `Symbol.asyncDispose`, which the user's `lib` setting may not have.
    const text = fileName.startsWith(PULSAR_CLIENT)
      ? code.replaceAll('#private;', '')
      : `/// <reference lib="esnext.disposable" />\n${code}`;
    // TypeScript wants CommonJS types for a CommonJS caller.
    for (const folder of ['dist', 'dist/cjs']) {
      mkdirSync(posix.dirname(`${folder}/${fileName}`), { recursive: true });
      writeFileSync(`${folder}/${fileName}`, text);
    }
  }
}

const { values: flags } = parseArgs({ options: { 'no-types': { type: 'boolean' } } });
rmSync('dist', { recursive: true, force: true });
const plugins = [await embeddedWorker()];
await buildModules(plugins);
await buildCommonJs(plugins);
if (!flags['no-types']) await buildDeclarations();
