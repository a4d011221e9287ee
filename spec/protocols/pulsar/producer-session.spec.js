import { expect } from 'chai';
import fc from 'fast-check';
import { pulsar } from '../../../lib/protocols/pulsar/index.js';
import { isPermanent } from '../../../lib/support/errors.js';
import { failsWith, until } from '../../support/waiting.js';
import { fakeLink, ids } from './fake-link.js';

async function openProducer({ link = fakeLink(), retained = false, options } = {}) {
  const session = await pulsar(options).publication({ topic: 'orders', retained }).open(link);
  const send = (fields) => {
    const message = {
      data: Buffer.from('hi'),
      isPending: true,
      stored: (id) => (message.id = id),
      refused: (error) => (message.error = error),
      ...fields,
    };
    session.send([message]);
    return message;
  };
  return { link, wire: link.wires.at(-1), send };
}

describe('A Pulsar producer session', () => {
  it("fails alone a property name that the server's parser would refuse without saying whose", async () => {
    const { wire, send } = await openProducer();
    const { error } = send({ properties: { ['é'.repeat(25_001)]: '' } });
    send();
    expect([error.code, isPermanent(error), wire.sent.length]).to.deep.equal(['INVALID_OPTION', true, 2]);
  });

  it('keeps the usual frame limit if the admin API gives one that is no number', async () => {
    const admin = () => [200, { webSocketMaxTextFrameSize: { toString: 0 } }];
    const { send } = await openProducer({ link: fakeLink({ admin }) });
    const message = send({ data: Buffer.alloc(1024 * 1024) });
    expect((await until(() => message.error)).code).to.equal('LIMIT_EXCEEDED');
  });

  it('matches receipts by context, in any order', async () => {
    const { wire, send } = await openProducer();
    const [first, second] = [send({ key: '"', properties: { a: '\r\n' }, eventTime: 1 }), send()];
    expect(wire.sent.slice(1)).to.deep.equal([
      {
        context: '0',
        key: '"',
        properties: { a: '\r\n' },
        eventTime: '1970-01-01T00:00:00.001Z',
        payload: 'aGk=',
      },
      { context: '1', payload: 'aGk=' },
    ]);
    wire.receive({ result: 'ok', context: '1', messageId: ids.other });
    wire.receive({ result: 'ok', context: '0', messageId: ids.plain });
    expect([first.id, second.id]).to.deep.equal([ids.plain, ids.other]);
  });

  it('tells a failure that may pass from one that cannot', async () => {
    const { wire, send } = await openProducer();
    const outcome = (result, errorMsg) => {
      const message = send();
      wire.receive({ result, errorMsg, errorCode: 0, context: wire.sent.at(-1).context });
      return [message.error.code, isPermanent(message.error)];
    };
    expect(outcome('send-error:7')).to.deep.equal(['INVALID_OPTION', true]);
    expect(outcome('send-error:8', '$InvalidMessageException: too big')).to.deep.equal([
      'LIMIT_EXCEEDED',
      true,
    ]);
    expect(outcome('send-error:8', '$ProducerBlockedQuotaExceededException')).to.deep.equal([
      'LIMIT_EXCEEDED',
      false,
    ]);
    expect(outcome('send-error:8', '$TimeoutException')).to.deep.equal(['TIMEOUT', false]);
    expect(outcome('send-error:8', 'other')).to.deep.equal(['CONNECTION_FAILED', false]);
  });

  it("sends no frame over the server's limit, counting bytes", async () => {
    const { wire, send } = await openProducer({ options: { maxFrameBytes: 1024 } });
    for (const fields of [
      { data: Buffer.alloc(5000) },
      { data: Buffer.alloc(800) },
      { key: 'я'.repeat(500) },
    ]) {
      const { error } = send(fields);
      expect([error.code, isPermanent(error)]).to.deep.equal(['LIMIT_EXCEEDED', true]);
    }
    send({ key: 'a'.repeat(900) });
    expect(wire.sent.map(({ context }) => context)).to.deep.equal(['probe', '3']);
  });

  it("asks once for the server's limit when a message is over the usual one, and keeps the order", async () => {
    const answers = [
      [
        [200, { webSocketMaxTextFrameSize: '2000000' }],
        ['before', 'large', 'after'],
      ],
      [[403], ['before', 'after']],
    ];
    for (const [answer, expected] of answers) {
      const { link, wire, send } = await openProducer({ link: fakeLink({ admin: () => answer }) });
      send({ key: 'before' });
      expect(link.requests).to.be.empty;
      send({ key: 'large', data: Buffer.alloc(1_000_000) });
      const huge = send({ key: 'huge', data: Buffer.alloc(3_000_000) });
      send({ key: 'after' });
      await until(() => huge.error);
      expect(wire.sent.slice(1).map(({ key }) => key)).to.deep.equal(expected);
      expect([huge.error.code, link.requests.length]).to.deep.equal(['LIMIT_EXCEEDED', 1]);
    }
  });

  it('refuses an event time that would not arrive', async () => {
    const { send } = await openProducer();
    for (const eventTime of [0, 9e15]) expect(send({ eventTime }).error.message).to.match(/^eventTime must/);
  });

  it('takes nothing but a proper receipt for a confirmation', async () => {
    const value = (...likely) => fc.oneof(fc.constantFrom(...likely), fc.jsonValue({ maxDepth: 1 }));
    const receipt = fc.record({
      result: value('ok'),
      context: value('0', '__proto__'),
      messageId: value(ids.plain),
    });
    await fc.assert(
      fc.asyncProperty(fc.oneof(receipt, fc.string()), async (frame) => {
        const { wire, send } = await openProducer();
        const message = send();
        const { result, context, messageId } = frame;
        const confirms = result === 'ok' && context === '0' && typeof messageId === 'string';
        if (confirms || (context === '0' && typeof result === 'string' && result !== 'ok'))
          wire.receive(frame);
        else await failsWith(() => wire.receive(frame), 'PROTOCOL_ERROR');
        expect(message.id).to.equal(confirms ? messageId : undefined);
      }),
      { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 150) },
    );
  });

  it('gives a dead-letter topic a subscription, through a socket if the admin API will not', async () => {
    const { link } = await openProducer({ retained: true });
    expect([link.requests[0].method, link.wires.length]).to.deep.equal(['PUT', 1]);
    const [keeper] = (await openProducer({ retained: true, link: fakeLink({ admin: () => [403] }) })).link
      .wires;
    expect(keeper.url.pathname).to.match(/consumer\/.*\/orders\/dead-letters$/);
    expect([keeper.closed, keeper.permitted()]).to.deep.equal([true, 0]);
  });
});
