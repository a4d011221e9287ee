import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';
import { expect } from 'chai';
import { attempt, newProject, pinned, root, run, tarball, TIMEOUT_MS, tool } from './projects.js';

const STRICT = {
  strict: true,
  exactOptionalPropertyTypes: true,
  skipLibCheck: false,
  skipDefaultLibCheck: true,
  noEmit: true,
  target: 'ES2022',
};
const NODE = { module: 'nodenext', extensions: ['mts', 'cts'] };
const BUNDLER = { module: 'esnext', moduleResolution: 'bundler', extensions: ['ts'] };

// `URL` and `AbortSignal` must come from somewhere, so every set-up has @types/node or DOM.
const setUps = {
  'nodenext, ESM and CommonJS, with @types/node': { ...NODE, lib: ['ES2022'], types: ['node'] },
  'nodenext, ESM and CommonJS, with DOM alone': { ...NODE, lib: ['ES2022', 'DOM'], types: [] },
  'a bundler, with DOM alone': { ...BUNDLER, lib: ['ES2022', 'DOM'], types: [] },
  'a bundler, with @types/node, DOM and ESNext': { ...BUNDLER, lib: ['ESNext', 'DOM'], types: ['node'] },
};

describe('the shipped declarations', function () {
  this.timeout(TIMEOUT_MS);
  let project;
  before(async () => {
    project = await newProject(await tarball(), ...['zod', '@types/node', '@opentelemetry/api'].map(pinned));
    for (const name of ['usage', 'entry-points', 'pulsar-client']) {
      for (const extension of NODE.extensions) {
        cpSync(join(project, `${name}.ts`), join(project, `${name}.${extension}`));
      }
    }
  });

  /** Type-checks the fixtures, and gives every file that the compiler read. */
  async function compile(names, { extensions, ...options }) {
    const files = names.flatMap((name) => extensions.map((extension) => `${name}.${extension}`));
    const config = { compilerOptions: { ...STRICT, ...options }, files };
    writeFileSync(join(project, 'tsconfig.json'), JSON.stringify(config));
    const { code, stdout } = await attempt(project, tool('tsc'), '--listFiles');
    const lines = stdout.trim().split('\n');
    expect(code, lines.filter((line) => !isAbsolute(line)).join('\n')).to.equal(0);
    return lines;
  }

  for (const [name, setUp] of Object.entries(setUps)) {
    it(`type right uses and refuse wrong ones under ${name}`, async () => {
      const read = await compile(['usage', 'entry-points'], setUp);
      expect(read.some((file) => file.includes('@types/node/'))).to.equal(setUp.types.length > 0);
    });
  }

  it("type millrace/pulsar-client's default, named and namespace imports under a bundler", async () => {
    await compile(['pulsar-client'], { ...BUNDLER, lib: ['ES2022'], types: ['node'] });
  });

  it('stand alone, and are only those that the entry points reach', async () => {
    const dist = join(project, 'node_modules/millrace/dist');
    const read = await compile(['entry-points', 'pulsar-client'], {
      ...NODE,
      lib: ['ES2022'],
      types: ['node'],
    });
    const ours = read.map((file) => relative(dist, file)).filter((file) => !file.startsWith('..'));
    const shipped = readdirSync(dist, { recursive: true }).filter((file) => file.endsWith('.d.ts'));
    expect(shipped).to.include('index.d.ts').and.have.members(ours);
  });

  it('are clean under are-the-types-wrong', async () => {
    expect(await run(root, tool('attw'), await tarball())).to.include('No problems found');
  });

  it('are in a package that is clean under publint', async () => {
    expect(await run(root, tool('publint'), 'run', await tarball(), '--strict')).to.include('All good');
  });
});
