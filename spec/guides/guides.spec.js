import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { embeddedStage } from '../support/embedded.js';
import { pull, texts } from '../support/stage.js';
import { until } from '../support/waiting.js';
import { serve } from './serve.js';
import { freePort } from '../support/ports.js';
import { codeBlocks, startGuide } from './start-guide.js';

const DEAD_LETTERS = 'orders-billing-DLQ';

describe('the program in the guide', function () {
  this.timeout(90_000);
  let stage;
  beforeEach(async () => (stage = await embeddedStage()));
  const start = (page, variables, options) =>
    startGuide(page, { BROKER_URL: stage.broker.url, ...variables }, options);

  async function handlesAnOrder(program) {
    await program.printed('ready');
    await stage.publish(['{"total":12}']);
    await program.printed('handled');
    await stage.backlogReaches(0, 'billing');
  }

  async function exitsCleanly(program) {
    program.kill('SIGTERM');
    return program.lines();
  }

  it('to getting started handles a message, and exits on a signal', async () => {
    const worker = start('getting-started.md');
    await handlesAnOrder(worker);
    expect(await exitsCleanly(worker)).to.deep.equal(['ready', 'handled { total: 12 }']);
  });

  it('to a rate-limited API waits for Retry-After, and dead-letters what is refused', async () => {
    const times = [];
    const api = await serve(async (request, response) => {
      const order = await text(request);
      if (order === 'bad') response.writeHead(422);
      else if (times.push(performance.now()) === 1) response.writeHead(429, { 'retry-after': '1' });
      response.end();
    });
    await stage.publish(['good', 'bad']);
    const worker = start('guides/rate-limited-api.md', { API_URL: `http://127.0.0.1:${api.port}` });
    await worker.printed('ready');
    await stage.backlogReaches(0, 'billing');
    expect(times[1] - times[0]).to.be.above(990);
    expect(texts(await pull(await stage.subscribe({ topic: DEAD_LETTERS }), 1))).to.deep.equal(['bad']);
  });

  it('to order across replicas gives each key to one replica, in order', async () => {
    const replicas = [start('guides/ordering.md'), start('guides/ordering.md')];
    await Promise.all(replicas.map((replica) => replica.printed('ready')));
    await stage.publish(200, { key: (step) => `key-${step % 40}` });
    await stage.backlogReaches(0, 'ordered');
    const outputs = await Promise.all(replicas.map(exitsCleanly));
    expect(outputs.map((lines) => lines.length > 1)).to.deep.equal([true, true]);
    for (let key = 0; key < 40; key++) {
      const seen = outputs.map((lines) => lines.filter((line) => line.startsWith(`key-${key} `)));
      const expected = [0, 40, 80, 120, 160].map((step) => `key-${key} ${step + key}`);
      expect(seen).to.have.deep.members([[], expected]);
    }
  });

  it('to dead letters sends back those with the given reason', async () => {
    await stage.publish(['no such account', 'too late']);
    const consumer = await stage.subscribe({ subscription: 'billing', deadLetter: {} });
    for (const message of await pull(consumer, 2)) message.deadLetter(message.text());
    await stage.backlogReaches(0, 'billing');
    const lines = await start('guides/dead-letters.md', {}, { args: ['account'] }).lines();
    expect(lines.at(-1)).to.equal('moved 1, skipped 1');
    expect(texts(await pull(consumer, 1))).to.deep.equal(['no such account']);
  });

  it('to Kubernetes stays live but not ready while the broker is away, and exits on SIGTERM', async () => {
    const PORT = await freePort();
    const worker = start('guides/kubernetes.md', { PORT });
    const [{ code: pod }] = codeBlocks('docs/guides/kubernetes.md', ['yaml']);
    async function probe(kind) {
      const [, path] = new RegExp(`${kind}Probe: { httpGet: { path: (\\S+), port: 8081 }`).exec(pod);
      return (await fetch(`http://127.0.0.1:${PORT}${path}`)).status;
    }
    await handlesAnOrder(worker);
    expect(await Promise.all(['startup', 'liveness', 'readiness'].map(probe))).to.deep.equal([200, 200, 200]);
    stage.faults.refuseConnections();
    stage.faults.dropConnections();
    await until(async () => (await probe('readiness')) === 503);
    expect(await probe('liveness')).to.equal(200);
    worker.kill('SIGTERM');
    expect(await worker.ended).to.include({ code: 0 });
  });

  it('to Fastify consumes, reports its health, and closes with the application', async () => {
    const PORT = await freePort();
    const app = start('guides/frameworks.md', { PORT });
    await handlesAnOrder(app);
    const health = await fetch(`http://localhost:${PORT}/health`);
    expect(await health.json()).to.deep.equal({ ok: true, status: 'idle' });
    await exitsCleanly(app);
  });

  it('to NestJS consumes, and closes with the application', async () => {
    const app = start('guides/frameworks.md', {}, { block: 1 });
    await handlesAnOrder(app);
    app.kill('SIGTERM');
    // Nest raises the signal again once its hooks have run.
    expect(await app.ended).to.include({ code: 'SIGTERM', stderr: '' });
  });
});
