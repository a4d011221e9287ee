import { expect } from 'chai';
import sinon from 'sinon';
import { jetstream } from '../../../lib/protocols/jetstream/index.js';
import { isPermanent } from '../../../lib/support/errors.js';
import { failsWith } from '../../support/waiting.js';
import { refusal, ScriptedLink } from './scripted-link.js';

let serial = 0;
const outgoing = (text, fields) => ({
  serial: ++serial,
  data: Buffer.from(text),
  isPending: true,
  stored: sinon.spy(),
  refused: sinon.spy(),
  ...fields,
});

const open = (link, options, spec) =>
  jetstream(options)
    .publication({ topic: 'orders', ...spec })
    .open(link);

async function sending(messages, script) {
  const link = new ScriptedLink(script);
  (await open(link, { dedupeResends: false })).send(messages);
  return { link, sent: link.sentTo('orders') };
}

describe('publishing to JetStream', () => {
  it('answers each message from its own receipt', async () => {
    const messages = ['a', 'b', 'c', 'd'].map((text) => outgoing(text));
    const { link, sent } = await sending(messages);
    const receipts = [{ stream: 'ORDERS', seq: 7 }, refusal(10054, 400), refusal(10077, 503), {}];
    for (const at of [3, 2, 1, 0]) link.reply(sent[at], JSON.stringify(receipts[at]));
    expect(messages[0].stored.args).to.deep.equal([['ORDERS:7']]);
    const errors = messages.slice(1).map(({ refused }) => refused.args[0][0]);
    expect(errors.map((error) => `${error.code} ${isPermanent(error)}`)).to.deep.equal([
      'LIMIT_EXCEEDED true',
      'LIMIT_EXCEEDED false',
      'PROTOCOL_ERROR false',
    ]);
    await link.pass(60_000);
    expect([link.failure, link.timers]).to.deep.equal([undefined, 0]);
  });

  it('fails alone a message that is over max_payload with its headers', async () => {
    const [large, small] = [outgoing('x'.repeat(90), { key: 'k' }), outgoing('x'.repeat(100))];
    const { sent } = await sending([large, small], { info: { max_payload: 100 } });
    expect(large.refused.args[0][0].code).to.equal('LIMIT_EXCEEDED');
    expect(sent.map(({ body }) => body.length)).to.deep.equal([100]);
  });

  for (const [what, fault] of Object.entries({
    'nobody serves the subject': (link, sent) => link.status(sent, '503'),
    'the stream has no leader': (link, sent) => link.reply(sent, JSON.stringify(refusal(10008, 503))),
    'no receipt comes': (link) => link.pass(link.timeoutMs),
  })) {
    it(`leaves the message to the next link when ${what}`, async () => {
      const message = outgoing('a');
      const { link, sent } = await sending([message]);
      await fault(link, sent[0]);
      expect(isPermanent(link.failure)).to.equal(false);
      expect(message.refused.called).to.equal(false);
    });
  }

  it('refuses a dropped send that a later one of its key has overtaken, and then takes turns', async () => {
    const publication = jetstream().publication({ topic: 'orders' });
    const [link, next] = [new ScriptedLink(), new ScriptedLink()];
    const messages = ['a', 'a', 'a', 'b', 'b', 'b'].map((key) => outgoing('x', { key }));
    const session = await publication.open(link);
    session.send(messages);
    const sent = link.sentTo('orders');
    for (const at of [1, 4, 5]) link.status(sent[at], '429 Too Many Requests');
    session.send([outgoing('x', { key: 'b' })]);
    for (const at of [0, 2, 3]) {
      expect(link.failure).to.equal(undefined);
      link.reply(sent[at], JSON.stringify({ stream: 'ORDERS', seq: at + 1 }));
    }
    expect(messages.map(({ refused }) => refused.callCount)).to.deep.equal([0, 1, 0, 0, 0, 0]);
    expect(messages[1].refused.args[0][0].code).to.equal('LIMIT_EXCEEDED');
    expect(link.failure.message).to.include('overloaded');
    expect(link.sentTo('orders')).to.have.length(6);
    (await publication.open(next)).send(messages.slice(4));
    expect(next.sentTo('orders')).to.have.length(1);
  });

  it('warns once when a send for onceFor is stored later than the duplicate window', async () => {
    const since = (agoMs) => outgoing('a', { dedupId: 'id', mayRepeatSince: Date.now() - agoMs });
    const { link, sent } = await sending([1000, 60_000, 60_000, 60_000].map(since), {
      stream: { duplicate_window: 30e9 },
    });
    const warningsAfter = (at, duplicate) => {
      link.reply(sent[at], JSON.stringify({ stream: 'ORDERS', seq: 1, duplicate }));
      return link.warnings.length;
    };
    expect([false, true, false, false].map((duplicate, at) => warningsAfter(at, duplicate))).to.deep.equal([
      0, 0, 1, 1,
    ]);
    expect(link.warnings[0].message).to.include('duplicate_window above 30000 ms');
  });

  it('sends nothing new to a lame duck', async () => {
    const link = new ScriptedLink();
    const session = await open(link);
    link.say('INFO {"ldm":true}\r\n');
    session.send([outgoing('a')]);
    expect(link.sentTo('orders')).to.deep.equal([]);
  });

  it('refuses a message that the user may not publish', async () => {
    const message = outgoing('a');
    const { link } = await sending([message]);
    link.say(`-ERR 'Permissions Violation for Publish to "orders"'\r\n`);
    expect([message.refused.args[0][0].code, link.failure]).to.deep.equal(['AUTH_FAILED', undefined]);
  });

  it('creates streams whose names do not collide, even on a disk that ignores case', async () => {
    const topics = ['a.b', 'a_b', 'A.b', 'a/b', 'я', 'ю', `${'x'.repeat(900)}1`, `${'x'.repeat(900)}2`];
    const names = [];
    const api = {
      'STREAM.NAMES': () => ({ streams: null }),
      'STREAM.CREATE': (config) => (names.push(config.name), { config }),
    };
    for (const topic of topics) await open(new ScriptedLink({ api }), { createStream: true }, { topic });
    expect(new Set(names.map((name) => name.toLowerCase())).size).to.equal(topics.length);
    for (const name of names) expect(name).to.match(/^[\w-]{1,100}$/);
  });

  it('does not open for dead letters that would not be kept', async () => {
    const link = new ScriptedLink({ stream: { retention: 'interest' } });
    await failsWith(open(link, {}, { retained: true }), 'UNSUPPORTED', 'deadLetter.topic');
    const api = { 'STREAM.NAMES': () => ({ streams: null }) };
    await failsWith(
      open(new ScriptedLink({ api }), {}, { retained: true }),
      'TOPIC_NOT_FOUND',
      'createStream',
    );
  });
});
