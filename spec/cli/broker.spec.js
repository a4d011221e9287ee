import { once } from 'node:events';
import { expect } from 'chai';
import { WebSocket } from 'ws';
import { Status } from '../../lib/cli/status.js';
import { until } from '../support/waiting.js';
import { expectError, millrace, start } from './rig.js';

async function serve(flags = [], env = {}) {
  const command = start(['broker', '--port', '0', ...flags], { env });
  return { ...command, url: (await until(command.out)).trim() };
}
const publishTo = ({ url }, input, env) => millrace(['publish', 'orders', '--url', url], { input, env });

describe('millrace broker', () => {
  it('prints only its URL, serves until interrupted, and frees its port', async () => {
    const broker = await serve();
    expect((await publishTo(broker, 'a')).code).to.equal(0);
    broker.interrupt();
    const { code, out, err } = await broker.ended;
    expect([code, err]).to.deep.equal([0, '']);
    expect(out).to.match(/^ws:\/\/127\.0\.0\.1:\d+\n$/);
  });

  it('says which flags to change when the port is taken', async () => {
    const { port } = new URL((await serve()).url);
    expectError(await millrace(['broker', '--port', port]), 1, 'Choose another --host or --port');
  });

  const token = { MILLRACE_TOKEN: 'right-token' };
  const ways = {
    MILLRACE_TOKEN: [[], token],
    '--token, which comes first': [['--token', 'right-token'], { MILLRACE_TOKEN: 'wrong-token' }],
  };
  for (const [way, [flags, env]] of Object.entries(ways)) {
    it(`takes its token from ${way}, and no output holds one`, async () => {
      const broker = await serve(flags, env);
      const refused = await publishTo(broker, 'a', { MILLRACE_TOKEN: 'wrong-token' });
      expectError(refused, 1, "set MILLRACE_TOKEN to the broker's token");
      expectError(await publishTo(broker, 'a', { MILLRACE_TOKEN: '' }), 1, 'set MILLRACE_TOKEN');
      expect((await publishTo(broker, 'a', token)).code).to.equal(0);
      expect(refused.err + broker.out() + broker.err()).not.to.include('-token');
    });
  }

  it('hides a token that a server sends back, and keeps its text to one harmless line', () => {
    const written = [];
    new Status({ write: (text) => written.push(text) }, 'right-token').say('No right-token\n\x1b[2J');
    expect(written).to.deep.equal(['millrace: No [token]\\n\\u001b[2J\n']);
  });

  it('keeps to its size flags', async () => {
    const broker = await serve(['--max-message-bytes', '2000', '--max-bytes', '1000']);
    expectError(await publishTo(broker, 'x'.repeat(2001)), 1, '--max-message-bytes');
    expectError(await publishTo(broker, 'x'.repeat(1500)), 1, '--max-bytes');
  });

  it('admits pages from each --allow-origin', async () => {
    const { url } = await serve([
      '--allow-origin',
      'https://a.example',
      '--allow-origin',
      'https://b.example',
    ]);
    const admits = (origin) => {
      const socket = new WebSocket(url, { origin });
      return once(socket, 'open').then(
        () => (socket.terminate(), true),
        () => false,
      );
    };
    const answers = await Promise.all(['a', 'b', 'c'].map((name) => admits(`https://${name}.example`)));
    expect(answers).to.deep.equal([true, true, false]);
  });
});
