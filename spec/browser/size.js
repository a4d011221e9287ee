// Prints the sizes in docs/browsers.md: node spec/browser/size.js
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

/** The bytes of the client with each protocol: `esbuild --bundle --minify`, then gzip at its default level. */
export function measureSizes() {
  const { folder, remove } = createProject();
  const measure = (contents) => {
    const stdin = { contents, resolveDir: folder };
    const { outputFiles, metafile } = buildSync({
      stdin,
      bundle: true,
      minify: true,
      format: 'esm',
      write: false,
      metafile: true,
    });
    const [{ contents: bytes }] = outputFiles;
    return { minified: bytes.length, gzipped: gzipSync(bytes).length, files: Object.keys(metafile.inputs) };
  };
  try {
    return Object.fromEntries(Object.entries(IMPORTS).map(([name, code]) => [name, measure(code)]));
  } finally {
    remove();
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  console.table(measureSizes(), ['minified', 'gzipped']);
