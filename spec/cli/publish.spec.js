import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { PassThrough, Readable } from 'node:stream';
import { expect } from 'chai';
import { withDefaultUrlAdvice } from '../../lib/cli/advice.js';
import { startProxy } from '../support/proxy.js';
import { numbers, texts } from '../support/stage.js';
import { nextTurn, until } from '../support/waiting.js';
import { expectError, lines, millrace, openDesk, scratchFile, start } from './rig.js';

const stored = (desk, count) => until(async () => (await desk.left()).length === count);

describe('millrace publish', () => {
  it('publishes standard input in order, and says nothing to a script', async () => {
    const desk = await openDesk();
    const result = await desk.publish(['-'], { input: lines(numbers(5000)) }).ended;
    expect(result).to.deep.equal({ code: 0, out: '', err: '' });
    expect(texts(await desk.left())).to.deep.equal(numbers(5000));
  });

  it('publishes a file as PowerShell saves it, with keys', async () => {
    const desk = await openDesk();
    const path = scratchFile();
    writeFileSync(path, '\ufeff{"id":"é"}\r\n\r\n{"id": 2}', 'utf16le');
    expect((await desk.publish([path, '--key-field', 'id']).ended).code).to.equal(0);
    expect((await desk.left()).map((message) => [message.key, message.text()])).to.deep.equal([
      ['é', '{"id":"é"}'],
      ['2', '{"id": 2}'],
    ]);
  });

  it('says why a file cannot be read', async () => {
    const desk = await openDesk();
    expectError(await desk.publish(['no-such-file']).ended, 1, 'Cannot read no-such-file: no such file');
    expectError(await desk.publish([tmpdir()]).ended, 1, 'it is a directory');
  });

  it('stops at a line with no key, and gives its number and the count published', async () => {
    const desk = await openDesk();
    const input = '{"id":1}\n\n{"id":2}\n{"name":3}\n{"id":4}\n';
    const result = await desk.publish(['--key-field', 'id'], { input }).ended;
    expectError(result, 1, /Line 4: It has no field "id".*Published 2 messages, through line 3$/m);
    expect(await desk.left()).to.have.length(2);
  });

  it('counts what was stored when reading fails', async () => {
    const desk = await openDesk();
    const command = desk.publish([]);
    command.stdin.write('a\nunfinished');
    await stored(desk, 1);
    command.stdin.destroy(new Error('EIO'));
    expectError(await command.ended, 1, 'Cannot read the input: EIO. Published 1 message, through line 1');
  });

  it('stores nothing after a large line that the broker refuses', async () => {
    const desk = await openDesk({ maxMessageBytes: 300_000 });
    const result = await desk.publish([], { input: lines(['a', 'x'.repeat(300_001), 'c']) }).ended;
    expectError(result, 1, /Line 2: .*--max-message-bytes.*Published 1 message, through line 1$/m);
    expect(texts(await desk.left())).to.deep.equal(['a']);
  });

  it('ends at a refusal though more input may come, and owns up to later lines that were stored', async () => {
    const desk = await openDesk();
    desk.broker.faults.failPublishes({ count: 1 });
    const command = desk.publish([]);
    command.stdin.write('a\nb\nc\n');
    expectError(
      await command.ended,
      1,
      /Line 1: .*Published 2 messages, some from later lines, up to line 3/,
    );
    expect(texts(await desk.left())).to.deep.equal(['b', 'c']);
  });

  it('publishes bytes that are not UTF-8 as they are, and says so once', async () => {
    const desk = await openDesk();
    const result = await desk.publish([], { input: Buffer.from('a\n\xe9\n\xff\0\n', 'latin1') }).ended;
    expectError(result, 0, 'Line 2 is not UTF-8');
    expect((await desk.left()).map(({ data }) => data.toString('hex'))).to.deep.equal(['61', 'e9', 'ff00']);
  });

  it('stops reading while the broker does not answer, and counts the doubtful at an interrupt', async () => {
    const desk = await openDesk();
    let given = 0;
    const stdin = new Readable({ read: () => given > 0 && feed() });
    const feed = () => ((given += 1000), stdin.push('line\n'.repeat(1000)));
    const command = desk.publish([], { stdin });
    stdin.push('first\n');
    await stored(desk, 1);
    desk.broker.faults.stallConnections();
    feed();
    await until(() => stdin.readableLength >= stdin.readableHighWaterMark);
    await nextTurn();
    await command.interruptAndExpire();
    expectError(
      await command.ended,
      1,
      /Published 1 message, through line 1; 4,000 more may or may not be stored/,
    );
    expect(given).to.be.below(50_000);
  });

  it('publishes no half line at an interrupt', async () => {
    const desk = await openDesk();
    const command = desk.publish([]);
    command.stdin.write('a\nhal');
    await stored(desk, 1);
    command.interrupt();
    expectError(await command.ended, 0, 'Interrupted. Published 1 message, through line 1');
    expect(texts(await desk.left())).to.deep.equal(['a']);
  });

  it('says when it is reconnecting, and when it is back', async () => {
    const desk = await openDesk();
    const proxy = await startProxy(desk.broker.url);
    const command = start(['publish', 'orders', '--url', proxy.url]);
    command.stdin.write('a\n');
    await stored(desk, 1);
    proxy.cut();
    await until(() => command.err());
    command.stdin.end('b\n');
    const { code, err } = await command.ended;
    expect(err).to.match(/^millrace: Reconnecting: .+\nmillrace: Reconnected\n$/);
    expect([code, new Set(texts(await desk.left()))]).to.deep.equal([0, new Set(['a', 'b'])]);
  });

  it('ends when the broker comes back with another token, though input is idle', async () => {
    const [desk, other] = [await openDesk(), await openDesk({ token: 'another' })];
    const proxy = await startProxy(desk.broker.url);
    const command = start(['publish', 'orders', '--url', proxy.url]);
    command.stdin.write('a\n');
    await stored(desk, 1);
    proxy.retarget(other.broker.url);
    proxy.cut();
    const { code, err } = await command.ended;
    expect(err).to.match(/set MILLRACE_TOKEN.*Published \d/);
    expect(code).to.equal(1);
  });

  it('shows progress on a terminal, and erases it before the total', async () => {
    const desk = await openDesk();
    const command = desk.publish([], { stderr: { isTTY: true } });
    command.stdin.write(lines(numbers(1200)));
    await until(() => command.err().includes('\r\x1b[KPublished 1,200 messages'));
    command.stdin.end();
    expect((await command.ended).err.split('\r\x1b[K').at(-1)).to.equal(
      'millrace: Published 1,200 messages to orders\n',
    );
  });

  it('tells someone who types how to end', async () => {
    const desk = await openDesk();
    const stdin = Object.assign(new PassThrough().end('a\n'), { isTTY: true });
    expect((await desk.publish([], { stdin, stderr: { isTTY: true } }).ended).err).to.include('Ctrl-D ends');
  });

  it('says what to check when no broker answers, and ends at an interrupt while it connects', async () => {
    const proxy = await startProxy((await openDesk()).broker.url);
    proxy.mode = 'refuse';
    const refused = await millrace(['publish', 'orders', '--url', proxy.url]);
    expectError(refused, 1, 'Check that the broker is running, and that --url is');
    expect(withDefaultUrlAdvice(refused.err)).to.include('Start a broker with "millrace broker"');
    proxy.mode = 'hang';
    for (const name of ['publish', 'consume']) {
      const { dials } = proxy;
      const command = start([name, 'orders', '--url', proxy.url]);
      await until(() => proxy.dials > dials);
      command.interrupt();
      expect(await command.ended).to.deep.equal({ code: 0, out: '', err: '' });
    }
  });

  it('names the right --protocol for the server', async () => {
    const desk = await openDesk();
    for (const protocol of ['pulsar', 'JetStream'])
      expectError(
        await desk.publish(['--protocol', protocol]).ended,
        1,
        /embedded broker: leave --protocol out$/m,
      );
  });
});
