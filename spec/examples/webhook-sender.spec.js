import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { afterSpec } from '../support/cleanup.js';
import { embeddedStage } from '../support/embedded.js';
import { numbers, pull } from '../support/stage.js';
import { startExampleWith } from './start-example.js';

const TOPIC = 'webhooks';

/** Runs the example against a receiver. `answer(body, tries)` gives the status and headers, or nothing for 204. */
async function startSender(bodies, answer) {
  const stage = await embeddedStage();
  const ids = await stage.publish(bodies, { topic: TOPIC, key: () => 'customer' });
  const requests = [];
  const receiver = createServer(async (request, response) => {
    const seen = { at: Date.now(), key: request.headers['idempotency-key'], body: await text(request) };
    requests.push(seen);
    const tries = requests.filter(({ body }) => body === seen.body).length;
    response.writeHead(...(answer(seen.body, tries) ?? [204])).end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  afterSpec(() => receiver.close().closeAllConnections());
  const env = { BROKER_URL: stage.broker.url, WEBHOOK_URL: `http://127.0.0.1:${receiver.address().port}/` };
  const run = startExampleWith(env, 'webhook-sender.ts');
  afterSpec(() => run.kill());
  await run.printed('sending');
  const stop = async () => (run.kill('SIGTERM'), (await run.lines()).at(-1));
  return { stage, ids, requests, run, stop, allSent: () => stage.backlogReaches(0, 'sender', TOPIC) };
}

describe('the webhook example', function () {
  this.timeout(60_000);

  it('waits for Retry-After, in seconds or as a date, and holds other keys back too', async () => {
    let date;
    const { stage, ids, requests, run, stop, allSent } = await startSender(numbers(3), (body, tries) => {
      if (body === '0' && tries === 1) return [429, { 'Retry-After': '1' }];
      if (body === '1' && tries === 1)
        return [503, { 'Retry-After': (date = new Date(Date.now() + 1500).toUTCString()) }];
    });
    await run.printed('answered 429');
    await stage.publish(['other'], { topic: TOPIC, key: () => 'other' });
    await allSent();
    const own = requests.filter(({ body }) => body !== 'other');
    expect(own.map(({ body }) => body)).to.deep.equal(['0', '0', '1', '1', '2']);
    expect(own.map(({ key }) => decodeURIComponent(key))).to.deep.equal(own.map(({ body }) => ids[body]));
    // A timer may fire a millisecond or two early by the wall clock.
    for (const { at } of requests.slice(1)) expect(at - requests[0].at).to.be.above(995);
    expect(own[3].at - Date.parse(date)).to.be.above(-5);
    expect(await stop()).to.equal('sent 4, dead-lettered 0');
  });

  it('dead-letters a refused message at once, and retries any other failure', async () => {
    const failures = {
      refused: [422],
      moved: [302, { Location: '/login' }],
      busy: [503, { 'Retry-After': 'soon' }],
    };
    const { stage, requests, stop, allSent } = await startSender(Object.keys(failures), (body, tries) =>
      tries === 1 ? failures[body] : undefined,
    );
    await allSent();
    expect(requests.map(({ body }) => body)).to.deep.equal(['refused', 'moved', 'moved', 'busy', 'busy']);
    const [letter] = await pull(await stage.subscribe({ topic: 'webhooks-sender-DLQ' }), 1);
    expect(letter.text()).to.equal('refused');
    expect(letter.properties.DEAD_LETTER_REASON).to.include('answered 422');
    expect(await stop()).to.equal('sent 2, dead-lettered 1');
  });

  it('does not sit out a long Retry-After on SIGTERM, and leaves the message', async () => {
    const { stage, run, stop } = await startSender(['a'], () => [429, { 'Retry-After': '99999999999' }]);
    await run.printed('answered 429');
    expect(await stop()).to.equal('sent 0, dead-lettered 0');
    expect(await stage.backlog('sender', TOPIC)).to.equal(1);
  });
});
