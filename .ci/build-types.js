// Writes the declarations that the entry points reach, and no others, so that a user's compiler never reads our
// internals. TypeScript wants CommonJS types for a CommonJS caller, so dist/cjs/ gets them too.
import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { rollup } from 'rollup';
import { entryPoints, isPackage } from './entry-points.js';

const EVERY_DECLARATION = 'dist/.declarations';
/** Our types name `Symbol.asyncDispose`, which the user's `lib` setting may not have. */
const DISPOSABLE = '/// <reference lib="esnext.disposable" />';
const PULSAR_CLIENT = 'pulsar-client/index';

/** pulsar-client's classes are structural types, so a test's plain object can stand in for one. */
const likePulsarClient = {
  renderChunk: (code, { name }) => (name === PULSAR_CLIENT ? code.replaceAll(/^ *#private;\n/gm, '') : null),
};

export function emitDeclarations() {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const flags = ['--noCheck', '--emitDeclarationOnly', '--outDir', EVERY_DECLARATION];
  return promisify(execFile)(process.execPath, [tsc, ...flags]);
}

/** `values` has the names that each entry point exports at run time, by path. */
export async function bundleDeclarations(values) {
  const { dts } = await import('rollup-plugin-dts');
  const bundle = await rollup({
    input: Object.fromEntries(entryPoints.map(({ path }) => [path, `${EVERY_DECLARATION}/${path}.d.ts`])),
    external: (id) => isPackage(id) || id.startsWith('#'),
    treeshake: { moduleSideEffects: false },
    plugins: [dts(), keepTypesAsTypes(values), likePulsarClient],
    onwarn: (warning, warn) => /re-export: asyncDispose\./.test(warning.message) || warn(warning),
  });
  for (const dir of ['dist', 'dist/cjs']) {
    await bundle.write({
      dir,
      chunkFileNames: ({ name }) => `chunks/${name.replace(/\.d$/, '')}.d.ts`,
      banner: ({ name }) => (name === PULSAR_CLIENT ? '' : DISPOSABLE),
      minifyInternalExports: false,
      hoistTransitiveImports: false,
    });
  }
  rmSync(EVERY_DECLARATION, { recursive: true });
}

/** The plugin drops `type` from a re-export, after which a class such as Consumer would seem to exist at run time. */
function keepTypesAsTypes(values) {
  return {
    renderChunk(code, { isEntry, name: path }) {
      if (!isEntry) return null;
      const mark = (item) => (values[path].includes(item.split(' ').at(-1)) ? item : `type ${item}`);
      return code.replaceAll(/(?<=^export \{ ).*(?= \} from)/gm, (list) =>
        list.split(', ').map(mark).join(', '),
      );
    },
  };
}
