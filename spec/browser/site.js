// Bundles page/ against the built package, and serves it under a policy that forbids eval.
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { expect } from 'chai';
import * as esbuild from 'esbuild';
import * as vite from 'vite';
import { createProject } from './project.js';

const POLICY = "default-src 'self'; img-src data:; connect-src 'self' ws://127.0.0.1:* http://127.0.0.1:*";
const TYPES = { '.html': 'text/html', '.js': 'text/javascript' };

/** Each writes the site to `dist` with no setting that concerns Millrace, and gives its warnings. */
const bundlers = {
  async esbuild(folder) {
    cpSync(join(folder, 'index.html'), join(folder, 'dist/index.html'));
    const options = { entryPoints: ['main.js'], bundle: true, minify: true, outdir: 'dist' };
    return (await esbuild.build({ ...options, absWorkingDir: folder })).warnings;
  },
  async Vite(folder) {
    const warnings = [];
    const warn = (text) => warnings.push(text);
    const customLogger = { ...vite.createLogger('silent'), warn, warnOnce: warn };
    await vite.build({ root: folder, customLogger, logLevel: 'warn' });
    return warnings;
  },
};

export const BUNDLERS = Object.keys(bundlers);

async function bundle(bundler) {
  const { folder, remove } = createProject();
  try {
    cpSync(new URL('page', import.meta.url), folder, { recursive: true });
    expect(await bundlers[bundler](folder), `${bundler}'s warnings`).to.deep.equal([]);
    const names = readdirSync(join(folder, 'dist'), { recursive: true }).filter(extname);
    return new Map(names.map((name) => [`/${name}`, readFileSync(join(folder, 'dist', name), 'utf8')]));
  } finally {
    remove();
  }
}

const bundled = {};

/** Serves the page around a suite. `url` and `files` are valid inside its specs. */
export function useSite(bundler) {
  const site = {};
  const server = createServer(({ url }, response) => {
    if (!site.files.has(url)) return response.writeHead(404).end();
    const headers = { 'content-type': TYPES[extname(url)], 'content-security-policy': POLICY };
    response.writeHead(200, headers).end(site.files.get(url));
  });
  before(async () => {
    site.files = await (bundled[bundler] ??= bundle(bundler));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    site.url = `http://127.0.0.1:${server.address().port}/index.html`;
  });
  after(() => server.close().closeAllConnections());
  return site;
}
