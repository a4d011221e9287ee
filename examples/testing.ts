// Tests of your own consumer, on a real socket and with faults: npx tsx examples/testing.ts
// Faults belong to the embedded broker, so this example takes no --url.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'millrace';
import { type Broker, startBroker } from 'millrace/broker';

// The faults are intended, so log lines about them are noise.
const logger = { debug() {}, warn() {}, error() {} };

/** The code under test. It charges each order once, however often it is delivered, and sends a receipt. */
async function startBilling(client: Client, charge: (order: string) => unknown) {
  const charged = new Set<string>();
  const receipts = await client.createProducer({ topic: 'receipts' });
  return client.subscribe({
    topic: 'orders',
    subscription: 'billing',
    listener: async (message) => {
      if (!charged.has(message.id)) await charge(message.text());
      charged.add(message.id);
      await receipts.send(`paid ${message.text()}`);
    },
  });
}

test('an order is charged once, though the connection drops before its ack', async () => {
  await using broker = await startBroker();
  await using client = new Client({ url: broker.url, logger });
  await placeOrder(client, 'order-1');

  const charges: string[] = [];
  const billing = await startBilling(client, (order) => {
    charges.push(order);
    broker.faults.dropConnections();
  });

  await allAcked(broker);
  assert.equal(billing.stats().received, 2);
  assert.deepEqual(charges, ['order-1']);
});

test('a receipt that the broker refuses is sent again', async () => {
  await using broker = await startBroker();
  await using client = new Client({ url: broker.url, logger });
  await placeOrder(client, 'order-1');

  broker.faults.failPublishes({ topic: 'receipts', count: 1 });
  const billing = await startBilling(client, () => {});

  await allAcked(broker);
  const receipts = await client.subscribe({ topic: 'receipts', subscription: 'test' });
  assert.equal((await receipts.receive()).text(), 'paid order-1');
  assert.equal(billing.stats().retried, 1);
});

test('health shows an outage, and the recovery', async () => {
  await using broker = await startBroker();
  await using client = new Client({ url: broker.url, logger });
  const billing = await startBilling(client, () => {});

  broker.faults.refuseConnections();
  broker.faults.dropConnections();
  await until(() => billing.health().status === 'disconnected');

  broker.faults.clear();
  await placeOrder(client, 'order-1');
  await allAcked(broker);
  assert.equal(billing.health().ok, true);
});

async function placeOrder(client: Client, order: string) {
  await using orders = await client.createProducer({ topic: 'orders' });
  await orders.send(order);
}

function allAcked(broker: Broker) {
  return until(() => broker.stats('orders', 'billing')?.backlog === 0);
}

async function until(condition: () => boolean) {
  for (const deadline = Date.now() + 10_000; !condition(); await sleep(5)) {
    assert.ok(Date.now() < deadline, `Timed out waiting for ${condition}`);
  }
}
