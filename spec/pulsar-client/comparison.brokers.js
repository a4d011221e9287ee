// Runs each program on the real add-on and on millrace/pulsar-client, against the same broker.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { pulsarAddon } from '../brokers/pulsar-addon.js';
import { afterSpec } from '../support/cleanup.js';
import { programs } from './programs/index.js';
import { runOnBoth, sharedBroker } from './rig.js';

const LIFETIME = fileURLToPath(new URL('lifetime.cjs', import.meta.url));

describe('millrace/pulsar-client, like the add-on,', () => {
  let addon, broker;
  before(async function () {
    this.timeout(600_000);
    [addon, broker] = await Promise.all([pulsarAddon(), sharedBroker()]);
  });

  for (const [name, program] of Object.entries(programs)) {
    it(name, async () => {
      const { ours, theirs } = await runOnBoth(name, program, broker);
      expect(ours).to.deep.equal(theirs);
    });
  }

  async function lifeOf(module, env, ending) {
    const args = [LIFETIME, module, broker.serviceUrl, `life-${randomUUID()}`, ending];
    const child = spawn(process.execPath, args, {
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    afterSpec(() => child.kill('SIGKILL'));
    const [printed] = await Promise.all([child.stdout.toArray(), once(child, 'exit')]);
    return printed.join('').trim();
  }

  const endings = {
    'an open client': 'exited',
    'a nack': 'exited',
    'a closed listener': 'exited',
    'a send': 'sent\nexited',
    'a listener': 'alive',
    "a reader's listener": 'alive',
    'a receive': 'alive',
  };
  for (const [ending, expected] of Object.entries(endings)) {
    it(`${expected === 'alive' ? 'stays alive' : 'exits'} after ${ending}`, async () => {
      const lives = [lifeOf(addon.path, addon.env, ending), lifeOf('millrace/pulsar-client', {}, ending)];
      expect(await Promise.all(lives)).to.deep.equal([expected, expected]);
    });
  }
});
