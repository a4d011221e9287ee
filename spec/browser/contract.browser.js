// In a browser the client has another platform under it, which must pass the contract too.
// That suite needs proxies and broker handles at every step, and so runs in Node.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import mocharc from '../../.mocharc.json' with { type: 'json' };
import { root } from './project.js';

const SUITES = {
  'the embedded broker': 'spec/contract/embedded.spec.js',
  NATS: 'spec/contract/jetstream.brokers.js',
  Pulsar: 'spec/contract/pulsar.brokers.js',
};

describe("The client on a browser's platform", () => {
  for (const [broker, suite] of Object.entries(SUITES)) {
    it(`passes the contract on ${broker}`, async () => {
      const nodeOptions = [...mocharc['node-option'], 'import=./spec/browser/use-browser-build.js'];
      const mocha = ['node_modules/mocha/bin/mocha.js', '--no-config', '--reporter=dot', '--timeout=120000'];
      const child = spawn(
        process.execPath,
        [...nodeOptions.map((option) => `--${option}`), ...mocha, `--require=${mocharc.require}`, suite],
        { cwd: root, env: { ...process.env, NATS_TRANSPORTS: 'ws' }, stdio: ['ignore', 'pipe', 'inherit'] },
      );
      const [report, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
      expect(code, report).to.equal(0);
      expect(report).to.match(/\b\d{2,} passing/);
    }).timeout(30 * 60_000);
  }
});
