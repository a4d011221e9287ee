import { expect } from 'chai';
import { pulsarHarness } from '../brokers/pulsar-harness.js';
import { embeddedStage } from '../support/embedded.js';
import { startProxy } from '../support/proxy.js';
import { numbers, openStage } from '../support/stage.js';
import { work } from '../support/waiting.js';
import { promtool, SCALING, startPrometheus } from './prometheus.js';
import { serve } from './serve.js';
import { freePort } from '../support/ports.js';
import { startGuide } from './start-guide.js';

/** The guide's worker, whose API takes 50 ms to give this status, and a Prometheus that watches it. */
async function watch(variables, status = 200) {
  const api = await serve((_request, response) => work(50).then(() => response.writeHead(status).end()));
  const port = await freePort();
  const worker = startGuide('guides/prometheus.md', {
    ...variables,
    API_URL: `http://127.0.0.1:${api.port}`,
    OTEL_EXPORTER_PROMETHEUS_HOST: '127.0.0.1',
    OTEL_EXPORTER_PROMETHEUS_PORT: port,
  });
  await worker.printed('ready');
  return { worker, prometheus: await startPrometheus(port) };
}

describe('the guide to Prometheus', function () {
  this.timeout(240_000);
  const pulsar = pulsarHarness({ binary: true });
  before(function () {
    this.timeout(600_000);
    return pulsar.start();
  });
  after(() => pulsar.stop());

  it('has files that promtool accepts', async () => {
    expect(await promtool(['check', 'config', 'prometheus.yml'])).to.include('4 rules found');
  });

  it('fires the lag alert for 50,000 batched messages on Pulsar, and gives a signal to scale on', async () => {
    const stage = openStage(pulsar);
    await (await stage.subscribe({ subscription: 'billing' })).close();
    const producer = await stage.client.createProducer({ topic: stage.topic });
    await Promise.all(numbers(50_000).map((value) => producer.send(value)));
    expect(await stage.backlog('billing'), 'entries').to.be.below(1000);

    const { worker, prometheus } = await watch({ BROKER_URL: pulsar.url, TOPIC: stage.topic });
    await prometheus.fires('MillraceLag');
    expect(await prometheus.valueOf('millrace_consumer_backlog >= 0')).to.be.within(25_000, 100_000);
    expect(await prometheus.valueOf('millrace_consumer_oldest_age >= 0')).to.be.within(1, 300);
    expect(await prometheus.valueOf(SCALING)).to.be.above(1000);
    worker.kill('SIGTERM');
    expect(await worker.ended).to.include({ code: 0 });
    await prometheus.fires('MillraceWorkerDown');
  });

  it('is silent for a worker that keeps up, and fires the lag alert while it is cut off', async () => {
    const proxy = await startProxy(pulsar.url);
    const { prometheus } = await watch({ BROKER_URL: proxy.url, TOPIC: pulsar.newTopic() });
    expect(await prometheus.valueOf('millrace_consumer_backlog >= 0')).to.equal(0);
    await prometheus.clears('MillraceLag');

    proxy.mode = 'refuse';
    proxy.cut();
    await prometheus.fires('MillraceLag');
    expect(await prometheus.query('millrace_consumer_backlog >= 0 or millrace_consumer_oldest_age >= 0')).to
      .be.empty;
    proxy.mode = 'pass';
    await prometheus.clears('MillraceLag');
    expect(await prometheus.alerts()).to.be.empty;
  });

  it('fires the alert for a key that keeps failing', async () => {
    const stage = await embeddedStage();
    await stage.publish(['order'], { key: () => 'customer' });
    const { prometheus } = await watch({ BROKER_URL: stage.broker.url }, 500);
    await prometheus.fires('MillraceKeyFailing');
    expect(await prometheus.valueOf('millrace_consumer_failing')).to.equal(1);
    expect(await prometheus.valueOf('millrace_consumer_dead_lettered_total')).to.equal(0);
  });

  it('fires the alert for a dead letter, for a quarter of an hour', async () => {
    const alert = {
      exp_labels: { job: 'billing' },
      exp_annotations: { summary: 'billing has dead-lettered messages' },
    };
    const at = (time, alerts) => ({ eval_time: time, alertname: 'MillraceDeadLetters', exp_alerts: alerts });
    const test = {
      interval: '1m',
      input_series: [
        { series: 'millrace_consumer_dead_lettered_total{job="billing"}', values: '0+0x5 1+0x30' },
      ],
      alert_rule_test: [at('5m', []), at('7m', [alert]), at('25m', [])],
    };
    const files = { 'test.yml': JSON.stringify({ rule_files: ['millrace-rules.yml'], tests: [test] }) };
    expect(await promtool(['test', 'rules', 'test.yml'], files)).to.include('SUCCESS');
  });
});
