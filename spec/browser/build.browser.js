import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import manifest from '../../package.json' with { type: 'json' };
import { root } from './project.js';
import { measureSizes } from './size.js';

const folder = join(root, 'dist/browser');
const load = (path) => import(new URL(`../../${path}`, import.meta.url));
const memberNames = (value) => [value, value.prototype ?? {}].flatMap(Object.getOwnPropertyNames);

describe('The browser build', () => {
  it('is at most 35,000 bytes, minified and gzipped, with any one protocol', () => {
    const sizes = Object.entries(measureSizes());
    expect(sizes).to.have.length(3);
    for (const [protocol, { gzipped }] of sizes) expect(gzipped, protocol).to.be.within(10_000, 35_000);
  });

  it("has Node's exports at every entry point but the broker's, with the same names and members", async () => {
    const paths = Object.keys(manifest.exports).filter((path) => !/broker|package\.json/.test(path));
    for (const target of paths.map((path) => manifest.exports[path])) {
      const [inBrowser, inNode] = await Promise.all([load(target.browser.default), load(target.import)]);
      const outline = (module) =>
        Object.entries(module).map(([key, value]) => [key, value.name, memberNames(value)]);
      expect(outline(inBrowser)).to.deep.equal(outline(inNode));
    }
  });

  it('has source maps that hold the TypeScript', () => {
    const maps = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.map'));
    const sources = maps.flatMap(
      (name) => JSON.parse(readFileSync(join(folder, name), 'utf8')).sourcesContent,
    );
    expect(sources).to.include(readFileSync(join(root, 'lib/client-options.ts'), 'utf8'));
  });
});
