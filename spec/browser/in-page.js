// What a page can do on every broker. The functions given to `page.evaluate` run in Chromium.
/* global millrace */
import { expect } from 'chai';
import { openClient } from '../support/clients.js';
import { startProxy } from '../support/proxy.js';
import { numbers, PATIENT, pull } from '../support/stage.js';
import { until } from '../support/waiting.js';
import { useChromium } from './chromium.js';
import { BUNDLERS, useSite } from './site.js';

/**
 * `start()` gives a broker that demands a token: `{ url, token, stop(), backlog(topic, subscription) }`.
 * `protocol` holds the options for the page's protocol, and `nodeProtocol()` is the same for a client in Node.
 * `refusal` is the code that a page sees for a wrong token.
 */
export function describeInPage({ name, kind, start, protocol, nodeProtocol, refusal, more }) {
  describe(`In Chromium, on ${name}`, () => {
    const openPage = useChromium();
    let broker;
    let topics = 0;
    before(async function () {
      this.timeout(600_000);
      broker = await start();
    });
    after(() => broker?.stop());

    for (const bundler of BUNDLERS) {
      describe(`bundled by ${bundler}`, () => {
        const site = useSite(bundler);
        const stage = {};
        let page, client, work, peer, producer;

        beforeEach(async () => {
          page = await openPage(site.url);
          client = { kind, protocol, url: broker.url, token: broker.token };
          work = { topic: `page-${++topics}`, subscription: 'work' };
          peer = openClient({ url: broker.url, token: broker.token, protocol: nodeProtocol?.() });
          // The subscription comes first, so that Pulsar keeps what is published.
          await (await peer.subscribe(work)).close();
          producer = await peer.createProducer({ topic: work.topic });
          Object.assign(stage, { page, client, work });
        });

        const publish = (texts) => Promise.all(texts.map((text) => producer.send(text)));
        const allAcked = () =>
          until(async () => (await broker.backlog(work.topic, 'work')) === 0, { ...PATIENT, everyMs: 20 });
        const pageHas = (condition, argument) => until(() => page.evaluate(condition, argument), PATIENT);

        it('gives a backlog to a listener in order, through a small receiver queue, and acks it', async () => {
          await publish(numbers(500));
          await page.evaluate(
            async ([client, work]) => {
              window.seen = [];
              const listener = (message) => void window.seen.push(message.text());
              await millrace.connect(client).subscribe({ ...work, receiverQueueSize: 50, listener });
            },
            [client, work],
          );
          await allAcked();
          expect(await page.evaluate(() => window.seen)).to.deep.equal(numbers(500));
        });

        it('retries a listener that throws', async () => {
          await publish(['once more']);
          const attempt = await page.evaluate(
            ([client, work]) =>
              new Promise((resolve, reject) => {
                const listener = ({ attempt }) => {
                  if (attempt < 3) throw new Error('not yet');
                  resolve(attempt);
                };
                const options = { ...work, retry: { minDelayMs: 1 }, listener };
                millrace.connect(client).subscribe(options).catch(reject);
              }),
            [client, work],
          );
          expect(attempt).to.equal(3);
          await allAcked();
        });

        it('gives a whole message to receive(), again after a nack, and null once there is none', async () => {
          const fields = {
            key: 'клиент 7/%',
            properties: { trace: 'a, b 🌊' },
            eventTime: 1_700_000_000_000,
          };
          await producer.send(Uint8Array.of(0, 255, 128), fields);
          const seen = await page.evaluate(
            async ([client, work]) => {
              const consumer = await millrace.connect(client).subscribe(work);
              (await consumer.receive()).nack({ delayMs: 0 });
              const message = await consumer.receive();
              message.ack();
              await consumer.flush();
              const { key, properties, eventTime, redeliveryCount, data } = message;
              const next = await consumer.receive({ timeoutMs: 20 });
              return {
                key,
                properties,
                eventTime,
                redeliveryCount,
                data,
                next,
                closed: await consumer.close(),
              };
            },
            [client, work],
          );
          expect(seen).to.deep.equal({
            ...fields,
            redeliveryCount: 1,
            data: Uint8Array.of(0, 255, 128),
            next: null,
            closed: { released: 0, abandoned: 0, unconfirmedAcks: 0 },
          });
          await allAcked();
        });

        it('publishes in order, with keys and properties, small messages and large', async () => {
          const values = [...numbers(200), 'é'.repeat(150_000)];
          const ids = await page.evaluate(
            async ([client, { topic }, values]) => {
              const producer = await millrace.connect(client).createProducer({ topic });
              const options = { key: 'ключ', properties: { from: 'page' } };
              return Promise.all(values.map((value) => producer.send(value, options)));
            },
            [client, work, values],
          );
          const messages = await pull(await peer.subscribe(work), values.length);
          expect(new Set(ids).size).to.equal(values.length);
          expect(messages.map((message) => [message.text(), message.key, message.properties])).to.deep.equal(
            values.map((value) => [value, 'ключ', { from: 'page' }]),
          );
        });

        it('fails fast on a wrong token or none, and does not show it', async () => {
          for (const token of ['not-the-right-token', undefined]) {
            const { code, message } = await page.evaluate(
              ([client, work]) => millrace.failure(() => millrace.connect(client).subscribe(work)),
              [{ ...client, token }, work],
            );
            expect(code).to.equal(refusal);
            expect(message).to.match(/token/i).and.not.include('not-the-right-token');
          }
        });

        it('reconnects through an outage and a refused token, and loses nothing', async () => {
          const proxy = await startProxy(broker.url);
          await page.evaluate(
            async ([client, work]) => {
              Object.assign(window, { seen: new Set(), states: [], tokens: [] });
              const token = async () => window.tokens.shift() ?? client.token;
              const listener = (message) => void window.seen.add(message.text());
              const consumer = await millrace.connect({ ...client, token }).subscribe({ ...work, listener });
              consumer.on('state', (state) => window.states.push(state));
            },
            [{ ...client, url: proxy.url }, work],
          );
          await publish(numbers(20));
          await allAcked();

          proxy.mode = 'refuse';
          proxy.cut();
          await publish(numbers(40).slice(20));
          await until(() => proxy.dials > 2);
          await page.evaluate(() => window.tokens.push('an-expired-token', 'another-expired-token'));
          proxy.mode = 'pass';

          await pageHas(() => window.seen.size === 40);
          await allAcked();
          expect(await page.evaluate(() => [window.states, window.tokens])).to.deep.equal([
            ['reconnecting', 'ready'],
            [],
          ]);
        });

        it('notices a connection that has gone silent', async () => {
          const proxy = await startProxy(broker.url);
          await page.evaluate(
            async ([client, work]) => void (window.consumer = await millrace.connect(client).subscribe(work)),
            [{ ...client, url: proxy.url, keepAliveMs: 500 }, work],
          );
          proxy.swallow();
          await pageHas(() => window.consumer.stats().reconnects > 0);
        });

        more?.(stage);
      });
    }
  });
}
