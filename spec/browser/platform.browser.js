/* global millrace */
import { expect } from 'chai';
import { startBroker } from '../../lib/broker/index.js';
import { Schema } from '../../lib/index.js';
import { afterSpec } from '../support/cleanup.js';
import { openClient } from '../support/clients.js';
import { findChromium, FOREIGN_HOST, useChromium } from './chromium.js';
import { BUNDLERS, useSite } from './site.js';

describe('In Chromium', () => {
  const openPage = useChromium();

  for (const bundler of BUNDLERS) {
    describe(`bundled by ${bundler}`, () => {
      const site = useSite(bundler);
      let page, url;
      beforeEach(async () => {
        const broker = await startBroker();
        afterSpec(() => broker.close());
        url = broker.url;
        page = await openPage(site.url);
      });

      it('runs where eval is forbidden and nothing of Node exists', async () => {
        page.removeAllListeners('console'); // This spec breaks the policy on purpose.
        expect(await page.evaluate(() => millrace.evalResult())).to.equal('EvalError');
        expect(await page.evaluate(() => [typeof Buffer, typeof process])).to.eql(['undefined', 'undefined']);
        expect([...site.files.values()].join()).not.to.match(/\bprocess\.|["'`]node:/);
      });

      it('exchanges Schema.msgpack values with Node, both ways', async () => {
        const value = {
          text: 'grist 🌾',
          numbers: [0, -1, 300, -70_000, 2 ** 40, 0.1, 2n ** 63n],
          when: new Date(1_700_000_000_123),
          nested: { none: null, yes: true },
        };
        const peer = openClient({ url });
        const schema = Schema.msgpack();
        await (await peer.createProducer({ topic: 'to-page', schema })).send(value);
        const inPage = await page.evaluate(async (url) => {
          const client = new millrace.Client({ url });
          const schema = millrace.Schema.msgpack();
          const consumer = await client.subscribe({ topic: 'to-page', subscription: 'work', schema });
          const { value } = await consumer.receive();
          await (await client.createProducer({ topic: 'to-node', schema })).send(value);
          return value;
        }, url);
        const consumer = await peer.subscribe({ topic: 'to-node', subscription: 'work', schema });
        expect([inPage, (await consumer.receive()).value]).to.deep.equal([value, value]);
      });

      it('turns away a payload that is not MessagePack, and goes on', async () => {
        const producer = await openClient({ url }).createProducer({ topic: 'mixed' });
        await Promise.all(
          [[0xdd, 255, 255, 255, 255], [7]].map((bytes) => producer.send(Buffer.from(bytes))),
        );
        const seen = await page.evaluate(async (url) => {
          const options = { topic: 'mixed', subscription: 'work', schema: millrace.Schema.msgpack() };
          const consumer = await new millrace.Client({ url }).subscribe(options);
          const warned = new Promise((resolve) => consumer.once('warning', ({ code }) => resolve(code)));
          return [(await consumer.receive()).value, await warned];
        }, url);
        expect(seen).to.deep.equal([7, 'DECODE_FAILED']);
      });

      it('refuses tls and worker threads as UNSUPPORTED, and says what to use', async () => {
        const [tls, ...threads] = await page.evaluate((url) => {
          const { Client, BatchQueue, ThreadPolicy, failure } = millrace;
          const module = new URL('work.js', location.href);
          const subscribe = (concurrency) => () =>
            new Client({ url }).subscribe({ topic: 'a', subscription: 'b', listener: module, concurrency });
          const attempts = [
            () => new Client({ url: url.replace('ws', 'wss'), tls: { ca: 'PEM' } }),
            subscribe(ThreadPolicy.fixed(2)),
            subscribe(ThreadPolicy.cpuCores(1)),
            () => new BatchQueue({ consumer: module, threads: ThreadPolicy.fixed(1) }),
          ];
          return Promise.all(attempts.map(failure));
        }, url);
        expect([tls, ...threads].map(({ code }) => code)).to.deep.equal(Array(4).fill('UNSUPPORTED'));
        expect(tls.message).to.include('its own certificates');
        for (const { message } of threads) expect(message).to.include('ThreadPolicy.ioBound()');
      });

      it('is refused on a foreign origin, unless the broker lists it', async () => {
        await page.goto(site.url.replace('127.0.0.1', FOREIGN_HOST));
        const { origin } = new URL(page.url());
        const listing = await startBroker({ allowedOrigins: [origin] });
        afterSpec(() => listing.close());
        const { code, message } = await page.evaluate(
          async (urls) => {
            const [refusing, listing] = urls.map((url) => new millrace.Client({ url }));
            await listing.createProducer({ topic: 'a' });
            return millrace.failure(() => refusing.createProducer({ topic: 'a' }));
          },
          [url, listing.url],
        );
        expect(code).to.equal('CONNECTION_FAILED');
        expect(message).to.include("the page's origin");
      });

      it('batches with BatchQueue', async () => {
        const batches = await page.evaluate(async () => {
          const batches = [];
          const queue = new millrace.BatchQueue({
            consumer: (batch) => batches.push(batch),
            maxBatchSize: 2,
          });
          for (const item of [1, 2, 3]) await queue.put(item);
          await queue.shutdown();
          return batches;
        });
        expect(batches).to.deep.equal([[1, 2], [3]]);
      });
    });
  }
});

describe('findChromium', () => {
  it('takes CHROMIUM_PATH first', () => {
    expect(findChromium({ ...process.env, CHROMIUM_PATH: process.execPath })).to.equal(process.execPath);
  });

  it('fails with the command that installs Chromium', () => {
    expect(() => findChromium({ PATH: '' }, '')).to.throw('apt-get install chromium');
  });
});
