import { expect } from 'chai';
import fc from 'fast-check';
import { escapePayload } from '../../lib/cli/escaping.js';
import { startProxy } from '../support/proxy.js';
import { numbers, texts } from '../support/stage.js';
import { gate, range, until } from '../support/waiting.js';
import { expectError, lines, openDesk, start } from './rig.js';

const WORK = ['--subscription', 'work'];
const systemError = (code) => Object.assign(new Error(code), { code });

describe('millrace consume', () => {
  for (const count of [0, 3, 1100]) {
    it(`acks exactly --count ${count}, and hands back the rest in order`, async () => {
      const desk = await openDesk();
      await desk.fill(numbers(1200));
      const result = await desk.consume([...WORK, '--count', String(count)]).ended;
      expect(result).to.deep.equal({ code: 0, out: lines(numbers(count)), err: '' });
      const left = await desk.left();
      expect(texts(left)).to.deep.equal(numbers(1200).slice(count));
      expect(left.filter((message) => message.redeliveryCount > 0)).to.be.empty;
    });
  }

  it('without a subscription shows new messages, or all with --from earliest', async () => {
    const desk = await openDesk();
    await desk.fill(['old']);
    const command = desk.consume(['--count', '1'], { stderr: { isTTY: true } });
    await until(() => command.err().includes('--from earliest shows older ones'));
    await desk.fill(['new']);
    expect((await command.ended).out).to.equal('new\n');
    expect((await desk.consume(['--from', 'earliest', '--count', '2']).ended).out).to.equal('old\nnew\n');
  });

  it('starts a new subscription at --from latest', async () => {
    const desk = await openDesk();
    await desk.fill(['old']);
    await desk.consume([...WORK, '--from', 'latest', '--count', '0']).ended;
    expect(desk.stats().backlog).to.equal(0);
  });

  it('writes every byte unchanged to a pipe, and says once that a line feed splits a message', async () => {
    const desk = await openDesk();
    const payload = Buffer.from(range(256));
    await desk.fill([payload, payload]);
    const command = desk.consume([...WORK, '--count', '2']);
    expectError(await command.ended, 0, 'holds a line feed. With --json');
    expect(command.bytes()).to.deep.equal(Buffer.concat([payload, Buffer.of(10), payload, Buffer.of(10)]));
  });

  it('prints the fields with --json, and any payload so that it can be rebuilt', async () => {
    const desk = await openDesk();
    const [id] = await desk.fill(['é\n\x9b'], { key: 'k', properties: { a: 'b' }, eventTime: 5 });
    const payloads = [Buffer.from(range(256)), Buffer.from('\ufeffmarked'), Buffer.alloc(0)];
    await desk.fill(payloads);
    const { out, err } = await desk.consume([...WORK, '--json', '--count', '4']).ended;
    const [first, ...rest] = out
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    const { publishTime, ...fields } = first;
    expect(fields).to.deep.equal({
      id,
      topic: 'orders',
      key: 'k',
      data: 'é\n\x9b',
      encoding: 'utf8',
      properties: { a: 'b' },
      eventTime: 5,
      redeliveryCount: 0,
    });
    expect(publishTime).to.be.closeTo(Date.now(), 60_000);
    expect(rest.map(({ data, encoding }) => Buffer.from(data, encoding))).to.deep.equal(payloads);
    expect(rest[0]).to.include({ key: null, eventTime: null, encoding: 'base64' });
    expect([err, out.includes('\x9b')]).to.deep.equal(['', false]);
  });

  it('escapes on a terminal what could drive it', async () => {
    const desk = await openDesk();
    await desk.fill(['\x1b[2J\x07é\r\n\t\x7f\x9b\u202e😀', Buffer.from('\x9b\xc3\xa9\xe2\x82\0', 'latin1')]);
    const { out } = await desk.consume([...WORK, '--count', '2'], { stdout: { isTTY: true } }).ended;
    expect(out).to.equal('\\u001b[2J\\u0007é\\r\\n\\t\\u007f\\u009b\\u202e😀\n\\x9bé\\xe2\\x82\\u0000\n');
  });

  it('leaves no control and loses no byte when it escapes', () => {
    const bytes = fc
      .uint8Array({ maxLength: 40 })
      .map((each) => Buffer.from(each.filter((byte) => byte !== 0x5c)));
    const property = fc.property(bytes, (payload) => {
      const shown = escapePayload(payload);
      const pieces = shown.split(/(\\x..|\\u....|\\.)/).map((piece, index) => {
        if (index % 2 === 0) return Buffer.from(piece);
        return piece[1] === 'x' ? Buffer.from(piece.slice(2), 'hex') : Buffer.from(JSON.parse(`"${piece}"`));
      });
      expect(shown).not.to.match(/\p{Control}/u);
      expect(Buffer.concat(pieces)).to.deep.equal(payload);
    });
    fc.assert(property, { seed: 6690, numRuns: 300 });
  });

  /** Standard output that takes one write and fails the next. */
  async function consumeUntil(code) {
    const desk = await openDesk();
    await desk.fill(numbers(1200));
    let writes = 0;
    const onWrite = (done) => done(++writes > 1 ? systemError(code) : undefined);
    const result = await desk.consume(WORK, { stdout: { onWrite } }).ended;
    expect(result.out).not.to.equal('');
    expect(result.out + lines(texts(await desk.left()))).to.equal(lines(numbers(1200)));
    return result;
  }

  it('ends quietly when the reader has gone, and acks nothing unwritten', async () => {
    expect(await consumeUntil('EPIPE')).to.include({ code: 0, err: '' });
  });

  it('fails when the disk is full, and acks nothing unwritten', async () => {
    expectError(await consumeUntil('ENOSPC'), 1, 'Cannot write to standard output: ENOSPC');
  });

  it('takes no more than its queue for a stalled reader, which does not hold up an interrupt', async () => {
    const desk = await openDesk();
    await desk.fill(numbers(3000));
    let writes = 0;
    const command = desk.consume(WORK, { stdout: { onWrite: () => writes++ } });
    await until(() => writes > 0 && desk.stats().unacked >= 1000);
    const interrupted = desk.stats();
    await command.interruptAndExpire();
    expect(await command.ended).to.deep.equal({ code: 0, out: '', err: '' });
    expect(interrupted.unacked).to.be.at.most(2000);
    expect(desk.stats()).to.deep.equal({ backlog: 3000, unacked: 0, consumers: 0 });
  });

  it('acks a write that ends after an interrupt', async () => {
    const desk = await openDesk();
    await desk.fill(['a']);
    let finish;
    const command = desk.consume(WORK, { stdout: { onWrite: (done) => (finish = done) } });
    await until(() => finish);
    command.interrupt();
    setImmediate(finish);
    expect(await command.ended).to.include({ code: 0, out: 'a\n' });
    expect(desk.stats().backlog).to.equal(0);
  });

  it('fails if the broker never confirmed its acks', async () => {
    const desk = await openDesk();
    await desk.fill(['a']);
    const onWrite = (done) => {
      done();
      desk.broker.faults.refuseConnections();
      desk.broker.faults.dropConnections();
    };
    const { code, err } = await desk.consume([...WORK, '--count', '1'], { stdout: { onWrite } }).ended;
    expect(err).to.include('did not confirm the acks of 1 message, which may come again');
    expect(code).to.equal(1);
  });

  it('says when it is reconnecting and when it is back, and ends at what no retry cures', async () => {
    const [desk, other] = [await openDesk(), await openDesk({ token: 'another' })];
    const proxy = await startProxy(desk.broker.url);
    // The write is held over the cut: an ack under way would be lost, and add a line of its own.
    const [writing, reconnected] = [gate(), gate()];
    const onWrite = (done) => (writing.open(), reconnected.opened.then(() => done()));
    const command = start(['consume', 'orders', '--url', proxy.url, ...WORK], { stdout: { onWrite } });
    await desk.fill(['a']);
    await writing.opened;
    proxy.cut();
    await until(() => command.err().includes('Reconnected'));
    const said = command.err();
    reconnected.open();
    expect(said).to.match(/^millrace: Reconnecting: .+\nmillrace: Reconnected\n$/);
    proxy.retarget(other.broker.url);
    proxy.cut();
    const { code, err } = await command.ended;
    expect([code, err.match(/set MILLRACE_TOKEN/g)?.length]).to.deep.equal([1, 1]);
  });

  it('shows progress on a terminal while messages go elsewhere', async () => {
    const desk = await openDesk();
    await desk.fill(['a', 'b']);
    const command = desk.consume(WORK, { stderr: { isTTY: true } });
    await until(() => command.err().includes('\r\x1b[KConsumed 2 messages'));
    command.interrupt();
    expect((await command.ended).err.split('\r\x1b[K').at(-1)).to.equal(
      'millrace: Consumed 2 messages from orders\n',
    );
  });
});
