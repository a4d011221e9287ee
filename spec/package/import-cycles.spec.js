import { readdirSync, readFileSync } from 'node:fs';
import { posix, sep } from 'node:path';
import { expect } from 'chai';

const lib = new URL('../../lib/', import.meta.url);
const PLATFORMS = ['platform/node.ts', 'platform/browser.ts'];

/** The files of ours that `code` imports or re-exports, for values or for types. */
function importsOf(file, code) {
  const matches = code
    .replace(/^\s*(\/\/|\/?\*).*/gm, '')
    .matchAll(/\b(?:from |import |import\()'([.#][^']+)'/g);
  return [...matches].flatMap(([, path]) =>
    path === '#platform' ? PLATFORMS : posix.join(posix.dirname(file), path).replace(/\.js$/, '.ts'),
  );
}

/** One cycle for each import that leads back to a file on the way to it. */
function cyclesIn(sources) {
  const cycles = [];
  const done = new Set();
  const visit = (file, way) => {
    if (way.includes(file)) return cycles.push([...way.slice(way.indexOf(file)), file].join(' -> '));
    if (done.has(file) || !file.endsWith('.ts')) return;
    expect(sources, `imported by ${way.at(-1)}`).to.have.property(file);
    for (const next of importsOf(file, sources[file])) visit(next, [...way, file]);
    done.add(file);
  };
  for (const file of Object.keys(sources)) visit(file, []);
  return cycles;
}

describe('the imports of lib/', () => {
  it('have no cycle, type imports included', () => {
    const files = readdirSync(lib, { recursive: true }).filter((file) => file.endsWith('.ts'));
    const sources = Object.fromEntries(
      files.map((file) => [file.replaceAll(sep, '/'), readFileSync(new URL(file, lib), 'utf8')]),
    );
    expect(importsOf('index.ts', sources['index.ts'])).to.include('client.ts');
    expect(cyclesIn(sources)).to.deep.equal([]);
  });

  it('are searched through types, re-exports, import() and #platform', () => {
    const sources = {
      'a.ts': "import type {\n  B,\n} from './b/b.js';",
      'b/b.ts': "export * from '../c.js';",
      'c.ts': "import { platform } from '#platform';",
      'platform/node.ts': "// Not from '../a.js'",
      'platform/browser.ts': "type A = import('../a.js').A;",
    };
    expect(cyclesIn(sources)).to.deep.equal(['a.ts -> b/b.ts -> c.ts -> platform/browser.ts -> a.ts']);
  });
});
