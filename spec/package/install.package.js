import { isAscii } from 'node:buffer';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { entryPoints } from '../../.ci/entry-points.js';
import { afterSpec } from '../support/cleanup.js';
import { brokenLinks } from './links.js';
import {
  copyCheckout,
  manifest,
  newProject,
  pinned,
  readJson,
  run,
  tarball,
  TIMEOUT_MS,
} from './projects.js';

const ROUND_TRIP = 'one\ntvå\nthree\nacked 3';
const PACKAGES_TO_DIAL = {
  nats: ['eventemitter3'],
  pulsar: ['eventemitter3', 'murmurhash', 'crc-32/crc32c.js'],
  kafka: ['eventemitter3', 'murmurhash', 'crc-32/crc32c.js', 'crc-32'],
};
const node = (project, ...args) => run(project, process.execPath, ...args);

/** Starts the project's own broker in another process, and gives its URL. */
async function brokerIn(project) {
  const child = spawn(process.execPath, ['broker.mjs'], { cwd: project, stdio: ['pipe', 'pipe', 'inherit'] });
  const ended = once(child, 'close');
  afterSpec(() => (child.stdin.end(), ended));
  for await (const url of createInterface(child.stdout)) return url;
  throw new Error('The broker did not start');
}

const sources = {
  'npm pack': tarball,
  'a git URL': async () => `git+${pathToFileURL(await copyCheckout())}`,
};

for (const [name, source] of Object.entries(sources)) {
  describe(`the package, installed from ${name}`, function () {
    this.timeout(TIMEOUT_MS);
    let project;
    before(async () => (project = await newProject(await source(), pinned('@opentelemetry/api'))));

    it('consumes from a broker in another process by import', async () => {
      expect(await node(project, 'consume.mjs', await brokerIn(project))).to.equal(ROUND_TRIP);
    });

    it('consumes from a broker in another process by require()', async () => {
      expect(await node(project, 'consume.cjs', await brokerIn(project))).to.equal(ROUND_TRIP);
    });

    it('gives the very same exports both ways, at every entry point', async () => {
      const shared = JSON.parse(await node(project, 'load.mjs', ...entryPoints.map(({ name }) => name)));
      expect(entryPoints).to.have.length(10);
      for (const { name, path } of entryPoints) {
        expect(shared[name], name).to.deep.equal(Object.keys(await import(`../../lib/${path}.js`))).and.not.be
          .empty;
      }
    });

    it('runs a listener and a BatchQueue on worker threads', async () => {
      const printed = await node(project, 'threads.mjs', await brokerIn(project));
      expect(printed).to.equal('a message on a worker thread\na batch on a worker thread');
    });

    it('has the manual, in which every link resolves', () => {
      expect(brokenLinks(join(project, 'node_modules/millrace'))).to.deep.equal([]);
    });

    for (const [scheme, packages] of Object.entries(PACKAGES_TO_DIAL)) {
      it(`loads nothing slow until it is used, over ${scheme}://`, async () => {
        const required = (await node(project, 'loaded.cjs', scheme)).split('\n');
        expect(required.filter((id) => !id.startsWith('node:'))).to.have.members([
          'millrace',
          'millrace/jetstream',
          ...packages,
        ]);
        expect(required.join()).not.to.match(/crypto|http|tls|worker_threads|zlib/);
      });
    }

    it('gives Node code that takes one byte a character', () => {
      const folder = join(project, 'node_modules/millrace/dist/cjs');
      const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.js'));
      expect(files).to.include('index.js');
      expect(files.filter((file) => !isAscii(readFileSync(join(folder, file))))).to.deep.equal([]);
    });

    it('has a millrace command that publishes and consumes', async () => {
      const millrace = (...args) => run(project, join(project, 'node_modules/.bin/millrace'), ...args);
      const url = await brokerIn(project);
      writeFileSync(join(project, 'lines.txt'), 'first\nsecond\n');
      expect(await millrace('--version')).to.include(manifest.version);
      await millrace('publish', 'lines', 'lines.txt', '--url', url);
      const printed = await millrace('consume', 'lines', '--from', 'earliest', '--count', '2', '--url', url);
      expect(printed).to.equal('first\nsecond');
    });
  });
}

describe('installing the package', function () {
  this.timeout(TIMEOUT_MS);

  // msgpackr's add-on comes prebuilt from the registry. Its script compiles only where no such build fits.
  it("brings no install script but that of msgpackr's optional add-on, which compiles nothing here", async () => {
    const project = await newProject(await tarball());
    const { packages } = readJson(project, 'package-lock.json');
    const scripted = Object.keys(packages).filter((path) => packages[path].hasInstallScript);
    expect(scripted).to.deep.equal(['node_modules/msgpackr-extract']);
    expect(packages[scripted[0]].optional).to.equal(true);
    expect(existsSync(join(project, scripted[0], 'build'))).to.equal(false);
  });

  it('works with no script run and no optional package, from seven dependencies', async () => {
    const project = await newProject('--ignore-scripts', '--omit=optional', await tarball());
    const installed = Object.keys(readJson(project, 'node_modules/.package-lock.json').packages);
    const expected = ['millrace', ...Object.keys(manifest.dependencies)].map(
      (name) => `node_modules/${name}`,
    );
    expect(installed).to.have.members(expected).and.have.length(8);
    await node(project, '-e', "require('millrace/avro').avro('string')");
    expect(await node(project, 'consume.mjs', await brokerIn(project))).to.equal(ROUND_TRIP);
  });
});
