import { inspect } from 'node:util';
import { expect } from 'chai';
import sinon from 'sinon';
import { platform } from '#platform';
import { pulsar } from '../../../lib/protocols/pulsar/index.js';
import { failsWith } from '../../support/waiting.js';
import { fakeLink, openSession, subscriptionOf } from './fake-link.js';

const queryOf = (wire) => Object.fromEntries(wire.url.searchParams);
const oldPulsar = ({ url }) => (url.pathname.endsWith('/version') ? [200, '"3.3.6"'] : [409]);

describe('pulsar()', () => {
  it('refuses a wrong option by name, and never shows adminUrl', async () => {
    await failsWith(() => pulsar({ adminURL: 'http://x' }), 'INVALID_OPTION', 'did you mean adminUrl?');
    await failsWith(() => pulsar({ maxFrameBytes: 5 }), 'INVALID_OPTION', 'maxFrameBytes');
    const error = await failsWith(
      () => pulsar({ adminUrl: 'ws://me:hunter2@x' }),
      'INVALID_OPTION',
      'adminUrl',
    );
    expect(error.message + inspect(pulsar({ adminUrl: 'http://me:hunter2@x' }))).not.to.include('hunter2');
  });
});

describe('Subscribing on Pulsar', () => {
  it('dials in pull mode, with no ack timeout or dead letters of the server', async () => {
    const { wire } = await openSession({ type: 'KeyShared', consumerName: 'a&b=c +' });
    expect(wire.url.pathname).to.equal('/ws/v2/consumer/persistent/public/default/orders/billing');
    expect(queryOf(wire)).to.deep.equal({
      subscriptionType: 'Key_Shared',
      subscriptionMode: 'Durable',
      subscriptionInitialPosition: 'Earliest',
      receiverQueueSize: '100',
      negativeAckRedeliveryDelay: '0',
      consumerName: 'a&b=c +',
      pullMode: 'true',
    });
  });

  it("escapes names, and keeps a gateway's path and query", async () => {
    const link = fakeLink({ url: 'wss://gateway.test/pulsar/?site=7&pullMode=no' });
    const { wire } = await openSession({ topics: ['acme/shop/a+b %?#'], name: '../x' }, link);
    expect(wire.url.pathname).to.equal(
      '/pulsar/ws/v2/consumer/persistent/acme/shop/a%2Bb%20%25%3F%23/..%2Fx',
    );
    expect(queryOf(wire)).to.include({ site: '7', pullMode: 'true' });
    expect(link.requests[0].url.href).to.match(
      /^https:\/\/gateway.test\/pulsar\/admin\/v2\/brokers\/version\?site=7/,
    );
  });

  it('refuses names that would arrive as others', async () => {
    const topics = [
      'a/b',
      'a/b/c/d',
      'persistent://a',
      'x://a/b/c',
      'a b/c/d',
      '.',
      '..',
      '../../x',
      'a/b/..',
      ' a',
      'a ',
    ];
    for (const topic of topics)
      await failsWith(() => subscriptionOf({ topics: [topic] }), 'INVALID_OPTION', /^topic must/);
    for (const name of ['.', '..', ' '])
      await failsWith(() => subscriptionOf({ name }), 'INVALID_OPTION', /^subscription/);
    await failsWith(() => subscriptionOf({ consumerName: ' ' }), 'INVALID_OPTION', 'consumerName');
    await failsWith(() => subscriptionOf({ deadLetterTopic: 'a/b' }), 'INVALID_OPTION', 'deadLetter.topic');
    await failsWith(
      () => subscriptionOf({ topics: ['non-persistent://a/b/c'] }),
      'UNSUPPORTED',
      'Use a persistent topic',
    );
  });

  it('refuses a topic twice, or as its own dead-letter topic, under any spelling', async () => {
    for (const twin of [
      'public/default/orders',
      'persistent://public/default/orders',
      'orders-partition-1',
    ]) {
      await failsWith(() => subscriptionOf({ topics: [twin, 'orders'] }), 'INVALID_OPTION', 'overlaps');
      await failsWith(() => subscriptionOf({ deadLetterTopic: twin }), 'INVALID_OPTION', 'deadLetter.topic');
    }
    expect(subscriptionOf({ topics: ['a-partition-0', 'a-partition-1'] }).resends).to.equal('on-reconnect');
  });

  it('leaves nacks to the client where one would bring back everything', () => {
    const types = ['Shared', 'KeyShared', 'Exclusive', 'Failover'];
    expect(types.map((type) => subscriptionOf({ type }).takesNacks)).to.deep.equal([
      true,
      true,
      false,
      false,
    ]);
    expect(subscriptionOf({ durable: false })).to.include({ takesNacks: false, resends: 'never' });
  });

  it('gives a non-durable consumer a new cursor on each link, at the latest and with a warning', async () => {
    const subscription = subscriptionOf({ durable: false });
    const first = await openSession({}, fakeLink(), subscription);
    const second = await openSession({}, fakeLink(), subscription);
    expect(first.wire.url.pathname)
      .to.match(/\/billing-\d+$/)
      .and.not.equal(second.wire.url.pathname);
    expect(queryOf(first.wire)).to.include({
      subscriptionMode: 'NonDurable',
      subscriptionInitialPosition: 'Earliest',
    });
    expect(queryOf(second.wire)).to.include({ subscriptionInitialPosition: 'Latest' });
    expect(first.link.warnings).to.be.empty;
    expect(second.link.warnings[0].message).to.include('may have missed some');
  });

  it("reaches 'Earliest' through the admin API before 4.0", async () => {
    const { link } = await openSession({}, fakeLink({ admin: oldPulsar }));
    expect(link.requests[1]).to.include({ method: 'PUT', body: '{"ledgerId":-1,"entryId":-1}' });
    expect(link.requests[1].url.pathname).to.equal(
      '/admin/v2/persistent/public/default/orders/subscription/billing',
    );
    await failsWith(
      openSession({ durable: false }, fakeLink({ admin: oldPulsar })),
      'UNSUPPORTED',
      'Before Pulsar 4.0',
    );
  });

  it("warns when it cannot tell whether 'Earliest' will be honoured", async () => {
    const { link } = await openSession({}, fakeLink({ admin: () => Promise.reject(new Error('no route')) }));
    expect(link.warnings.map(({ message }) => message).join()).to.include('Set pulsar({ adminUrl })');
  });

  it('connects though the admin API hangs', async () => {
    const hanging = () =>
      Object.assign(fakeLink({ admin: () => new Promise(() => undefined) }), { timeoutMs: 10 });
    const { link } = await openSession({}, hanging());
    await pulsar().publication({ topic: 'orders-DLQ', retained: true }).open(link);
    expect([link.wires.length, link.warnings.length]).to.deep.equal([3, 1]);
  });

  it('sends the token in a header, and in a browser in the query', async () => {
    const inNode = await openSession({}, fakeLink({ token: 'a+b' }));
    expect(inNode.wire.headers).to.deep.equal({ authorization: 'Bearer a+b' });
    expect(queryOf(inNode.wire)).not.to.have.property('token');
    sinon.stub(platform, 'isBrowser').value(true);
    const inBrowser = await openSession({}, fakeLink({ token: 'a+b' }));
    expect(queryOf(inBrowser.wire).token).to.equal('a+b');
    expect([...inBrowser.link.requests, ...inBrowser.link.warnings]).to.be.empty;
    await failsWith(inBrowser.session.seek('Earliest'), 'UNSUPPORTED', 'adminUrl');
  });

  it('gives each refusal its code', async () => {
    const { handler } = (await openSession()).wire;
    const codes = {
      400: 'INVALID_OPTION',
      401: 'AUTH_FAILED',
      403: 'AUTH_FAILED',
      404: 'TOPIC_NOT_FOUND',
      409: 'SUBSCRIPTION_BUSY',
      414: 'LIMIT_EXCEEDED',
      429: 'CONNECTION_FAILED',
      500: 'CONNECTION_FAILED',
    };
    for (const [status, code] of Object.entries(codes))
      expect(handler.refused(Number(status)).code).to.equal(code);
  });

  it('tells refusals of one status apart by their text, and shows none of it', async () => {
    const { handler } = (await openSession()).wire;
    const refusals = [
      [409, 'IncompatibleSchemaException', 'SCHEMA_REFUSED'],
      [409, 'Exclusive consumer is already connected', 'SUBSCRIPTION_BUSY'],
      [500, 'Topic does not exist', 'TOPIC_NOT_FOUND'],
      [401, 'Topic does not exist', 'AUTH_FAILED'],
    ];
    for (const [status, text, code] of refusals) {
      const error = handler.refused(status, `<h2>${text}</h2> ?token=hunter2`);
      expect([error.code, error.message.includes('hunter2')]).to.deep.equal([code, false]);
    }
  });

  it('leaves no subscription behind that it could not move to its initialPosition', async () => {
    const link = fakeLink({ admin: ({ method }) => (method === 'POST' ? [403] : undefined) });
    await failsWith(openSession({ initialPosition: new Date(5) }, link), 'AUTH_FAILED');
    expect(link.requests.map(({ method }) => method)).to.deep.equal(['GET', 'PUT', 'POST', 'DELETE']);
  });

  it("asks the socket for 'Latest' only if the admin API did not make the subscription", async () => {
    const positions = [];
    for (const admin of [() => [204], () => [409], () => [403]]) {
      const { wire } = await openSession({ initialPosition: 'Latest' }, fakeLink({ admin }));
      positions.push(queryOf(wire).subscriptionInitialPosition);
    }
    expect(positions).to.deep.equal(['Earliest', 'Earliest', 'Latest']);
  });
});
