import { numbered, outcomes, sendAll, take, text } from '../kit.js';

/** An id's text without the ledger, which differs from run to run. */
const place = (id) => id.toString().replace(/\(\d+,/g, '(L,');
/** The same for its bytes. */
const bytes = (id) =>
  id
    .serialize()
    .toString('hex')
    .replace(/^08([89a-f].)*../, '');

function view(message) {
  return {
    topic: message.getTopicName(),
    data: message.getData().toString('hex'),
    isBuffer: Buffer.isBuffer(message.getData()),
    properties: Object.entries(message.getProperties()),
    eventTime: message.getEventTimestamp(),
    isRecent: Math.abs(Date.now() - message.getPublishTimestamp()) < 120_000,
    redeliveries: message.getRedeliveryCount(),
    key: message.getPartitionKey(),
    orderingKey: message.getOrderingKey(),
    producer: message.getProducerName(),
    encryption: message.getEncryptionContext(),
  };
}

export const messages = {
  async 'carries every field of a message'({ producer, consumer }) {
    const sent = [
      {
        data: Buffer.from('é'),
        properties: { b: '2', a: 'ü', n: 7, none: null },
        eventTimestamp: 1234.9,
        partitionKey: 'k',
        orderingKey: 'o',
      },
      { data: Buffer.alloc(0), partitionKey: '', eventTimestamp: -5, properties: 'text', orderingKey: 5 },
      { data: Buffer.from([0, 255]), disableReplication: true, unknown: 1 },
      { data: new Uint8Array([1, 2]), replicationClusters: ['standalone'] },
      {
        data: Buffer.from('lone'),
        replicationClusters: [],
        partitionKey: '\ud800',
        properties: { a: '\ud800' },
      },
      {},
    ];
    const seen = [];
    const receiver = await consumer();
    for (const batchingEnabled of [true, false]) {
      const sender = await producer({ producerName: `batching-${batchingEnabled}`, batchingEnabled });
      for (const message of sent) await sender.send(message);
      seen.push((await take(receiver, sent.length)).map(view));
    }
    return seen;
  },

  async 'copies what it is given and what it gives'({ producer, consumer }) {
    const data = Buffer.from('first');
    const properties = { a: '1' };
    const sent = (await producer()).send({ data, properties });
    data.fill('x');
    properties.a = '2';
    await sent;
    const [message] = await take(await consumer(), 1);
    message.getData().fill('y');
    message.getProperties().a = '3';
    return [text(message), message.getProperties().a];
  },

  async 'writes the same ids'({ producer, consumer, partition, topic, Pulsar }) {
    await partition(2, `${topic}-parts`);
    const seen = [];
    for (const name of [topic, `${topic}-parts`]) {
      const key = { partitionKey: 'k' };
      const batching = await producer({ topic: name, batchingMaxPublishDelayMs: 60_000 });
      const sent = [
        ...(await sendAll(await producer({ topic: name, batchingEnabled: false }), ['alone'], key)),
        ...(await sendAll(batching, ['batch of one'], key)),
        ...(await sendAll(batching, numbered(3), key)),
      ];
      const received = (await take(await consumer({ topic: name }), sent.length)).map((message) =>
        message.getMessageId(),
      );
      const restored = received.map((id) => Pulsar.MessageId.deserialize(id.serialize()));
      seen.push([sent, received, restored].map((ids) => ids.map((id) => `${place(id)} ${bytes(id)}`)));
      seen.push(
        sent.every((id, index) => `${id}` === `${received[index]}` && id instanceof Pulsar.MessageId),
      );
    }
    return seen;
  },

  async 'reads the same ids'({ Pulsar: { MessageId } }) {
    const saved = ['08051007', '0805100718022003300a', '080510093a0408051007'];
    const ids = [
      MessageId.earliest(),
      MessageId.latest(),
      ...saved.map((hex) => MessageId.deserialize(Buffer.from(hex, 'hex'))),
    ];
    return {
      ids: ids.map((id) => [
        id.toString(),
        id.serialize().toString('hex'),
        `${MessageId.deserialize(id.serialize())}`,
      ]),
      ...(await outcomes({
        text: () => MessageId.deserialize('08051007'),
        nothing: () => MessageId.deserialize(),
      })),
    };
  },

  'has nothing in a message that was never received'({ Pulsar }) {
    const message = new Pulsar.Message();
    return outcomes({
      data: () => message.getData(),
      id: () => message.getMessageId(),
      topic: () => message.getTopicName(),
    });
  },
};
