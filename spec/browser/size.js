// Prints the sizes in docs/browsers.md: node spec/browser/size.js
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { buildSync } from 'esbuild';
import { createProject } from './project.js';

const CORE = "export { Client, Schema } from 'millrace';";
const IMPORTS = {
  embedded: CORE,
  pulsar: `${CORE} export { pulsar } from 'millrace/pulsar';`,
  jetstream: `${CORE} export { jetstream } from 'millrace/jetstream';`,
};

const sizeOf = (files) => ({
  minified: files.reduce((sum, { contents }) => sum + contents.length, 0),
  gzipped: files.reduce((sum, { contents }) => sum + gzipSync(contents).length, 0),
});

/** The output file at `path`, and those that it imports at once. */
function withImports(outputs, path) {
  const imports = outputs[path].imports.filter(({ kind }) => kind === 'import-statement');
  return [path, ...imports.flatMap((imported) => withImports(outputs, imported.path))];
}

/**
 * For each protocol: the bytes that a page downloads, from `esbuild --bundle --minify --splitting` and then gzip at
 * its default level; the gzipped size without `--splitting`; and every source file that the bundler read.
 */
export function measureSizes() {
  const { folder, remove } = createProject();
  const settings = {
    absWorkingDir: folder,
    bundle: true,
    minify: true,
    format: 'esm',
    outdir: '.',
    write: false,
  };
  const measure = (contents, protocol) => {
    const stdin = { contents, resolveDir: folder };
    const { outputFiles, metafile } = buildSync({ ...settings, stdin, splitting: true, metafile: true });
    const atOnce = withImports(metafile.outputs, 'stdin.js');
    // The embedded broker's protocol and msgpackr come on first use.
    const downloaded = outputFiles.filter(
      ({ path }) => protocol === 'embedded' || atOnce.includes(basename(path)),
    );
    const inOneFile = sizeOf(buildSync({ ...settings, stdin }).outputFiles).gzipped;
    return { ...sizeOf(downloaded), inOneFile, files: Object.keys(metafile.inputs) };
  };
  try {
    return Object.fromEntries(Object.entries(IMPORTS).map(([name, code]) => [name, measure(code, name)]));
  } finally {
    remove();
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  console.table(measureSizes(), ['minified', 'gzipped', 'inOneFile']);
