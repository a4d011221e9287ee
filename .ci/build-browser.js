// Builds dist/browser/, which bundlers take through the "browser" condition. It is lib/, made smaller:
// - `x-browser.ts` stands in for `x.ts`, and `platform.isBrowser` is a constant;
// - constants are inlined, and internal property names are shortened. Source maps lead back to lib/.
// The entry points share their chunks, so a page never holds two copies of a class.
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { posix } from 'node:path';
import { transformSync } from 'esbuild';
import { build, minifySync, normalizePath } from 'vite';
import { classifyNames } from './internal-names.js';

/** Local names and layout stay, so that the output can be read. The user's bundler takes those. */
const COMPRESS = { compress: { target: 'es2022' }, mangle: false, codegen: false };

const lib = normalizePath(`${process.cwd()}/lib`);
const { exports, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const sourceOf = (file) => `${lib}/${posix.relative('dist', file).replace(/js$/, 'ts')}`;
const entries = Object.fromEntries(
  Object.values(exports)
    .filter((target) => target.browser)
    .map((target) => [posix.basename(target.browser.default, '.js'), sourceOf(target.import)]),
);
const standIns = readdirSync(lib, { recursive: true })
  .filter((name) => name.endsWith('-browser.ts'))
  .map((name) => normalizePath(`${lib}/${name}`));

/** The padding keeps every column where it was. */
const assumeBrowser = (source) =>
  source.replaceAll(/\bplatform\.isBrowser\b/g, ({ length }) => 'true'.padEnd(length));

function shortenNames() {
  const { internal, taken } = classifyNames(lib, Object.values(entries), standIns);
  const letters = [...'etsrinoahcldufpmgwybkvxETSRINOAHCLDUFPMGWYBKVX'];
  const pairs = letters.flatMap((first) => letters.map((second) => first + second));
  const free = [...letters, ...pairs].filter((name) => !taken.includes(name));
  const mangleCache = Object.fromEntries(internal.map((name, index) => [name, free[index]]));
  const options = { loader: 'ts', target: 'es2022', mangleProps: new RegExp(`^(${internal.join('|')})$`) };
  return (source, sourcefile) => {
    const { code, map } = transformSync(assumeBrowser(source), {
      ...options,
      mangleCache,
      sourcefile,
      sourcemap: true,
    });
    return { code, map: { ...JSON.parse(map), sourcesContent: [source] } };
  };
}

/** The bundler turns `const` into `var`, after which a module's constants could no longer be inlined. */
function inlineConstants(source) {
  const result = minifySync('module.js', source, { ...COMPRESS, module: true, sourcemap: true });
  if (result.errors.length > 0) throw new Error(result.errors[0].message);
  return result;
}

const libStep = (name, step) => ({
  name,
  enforce: 'pre',
  transform(source, file) {
    if (!file.startsWith(`${lib}/`)) return;
    const { code, map } = step(source, file);
    return { code, map };
  },
});

const browserFiles = {
  name: 'browser-files',
  enforce: 'pre',
  resolveId(specifier, importer) {
    if (specifier === '#platform') return `${lib}/platform/browser.ts`;
    if (specifier === '#tcp-protocols') return `${lib}/no-tcp-protocols.ts`;
    if (!importer || !specifier.startsWith('.')) return;
    const standIn = posix.join(posix.dirname(importer), specifier.replace(/\.js$/, '-browser.ts'));
    if (standIn !== importer && standIns.includes(standIn)) return standIn;
  },
};

/** As an ES module, eventemitter3 needs none of a bundler's CommonJS helpers. */
function emitterAsModule() {
  const emitter = normalizePath(createRequire(import.meta.url).resolve('eventemitter3'));
  return {
    name: 'emitter-as-module',
    enforce: 'pre',
    resolveId: (specifier) => (specifier === 'eventemitter3' ? emitter : undefined),
    load(file) {
      if (file !== emitter) return;
      const [body, ending] = readFileSync(file, 'utf8').split("if ('undefined' !== typeof module)");
      if (!ending) throw new Error('eventemitter3 no longer ends as .ci/build-browser.js expects');
      const license = readFileSync(posix.join(emitter, '../LICENSE'));
      this.emitFile({ type: 'asset', fileName: 'LICENSE-eventemitter3', source: license });
      return `${body}export { EventEmitter };`;
    },
  };
}

await build({
  configFile: false,
  logLevel: 'error',
  oxc: false,
  plugins: [
    browserFiles,
    emitterAsModule(),
    libStep('shorten-names', shortenNames()),
    libStep('inline-constants', inlineConstants),
  ],
  build: {
    outDir: 'dist/browser',
    target: 'es2022',
    sourcemap: true,
    lib: { entry: entries, formats: ['es'] },
    rolldownOptions: {
      external: Object.keys(peerDependencies),
      optimization: { inlineConst: { mode: 'all', pass: 3 } },
      output: { chunkFileNames: 'shared/[name].js', minify: COMPRESS },
    },
  },
});
