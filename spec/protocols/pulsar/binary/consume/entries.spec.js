import { deflateSync } from 'node:zlib';
import { expect } from 'chai';
import { parseId } from '../../../../../lib/protocols/pulsar/binary/ids.js';
import { loadCompression } from '../../../../../lib/protocols/pulsar/binary/payload/compression.js';
import { Encryptor } from '../../../../../lib/protocols/pulsar/binary/payload/encryption.js';
import { record } from '../../../../support/clients.js';
import { runProgram } from '../../../../support/programs.js';
import { numbers, pull, texts } from '../../../../support/stage.js';
import { range, until } from '../../../../support/waiting.js';
import { batch, chunks, entry, records, spoiled, uint32 } from '../entries.js';
import { keyPair } from '../payload/key-pairs.js';
import { LEDGER, startScriptedBroker } from '../scripted-broker.js';

describe('Entries over pulsar://', () => {
  let broker;
  beforeEach(async () => (broker = await startScriptedBroker()));

  it('gives the fields of an unbatched message', async () => {
    const consumer = await broker.subscribe();
    const fields = { partitionKey: 'ké', orderingKey: Buffer.from('o'), eventTime: 9n, publishTime: 8 };
    const properties = [{ key: '__proto__', value: 'x' }];
    const schemaVersion = Buffer.from('0000000000000102', 'hex');
    broker.store(entry('data', { ...fields, properties, schemaVersion }), { redeliveryCount: 3 });
    const [message] = await pull(consumer, 1);
    expect(message).to.include({
      topic: 'persistent://public/default/orders',
      key: 'ké',
      orderingKey: 'o',
      eventTime: 9,
      publishTime: 8,
      producerName: 'other',
      schemaVersion: 258,
      redeliveryCount: 3,
      isTombstone: false,
    });
    expect(Object.entries(message.properties)).to.deep.equal([['__proto__', 'x']]);
    expect(parseId(message.id)).to.deep.equal({ ledgerId: LEDGER, entryId: 0, batchSize: 0 });
  });

  it("takes a batched message's key and properties from its own record alone, and its event time from either", async () => {
    const consumer = await broker.subscribe();
    const own = {
      partitionKey: 'first',
      orderingKey: Buffer.from('o'),
      properties: [{ key: 'a', value: 'b' }],
    };
    broker.store(batch([{ ...own, eventTime: 1n }, { nullValue: true }], { ...own, eventTime: 2n }), {
      cost: 2,
    });
    const fields = ({ key, orderingKey, properties, eventTime, isTombstone }) => [
      key,
      orderingKey,
      properties,
      eventTime,
      isTombstone,
    ];
    expect((await pull(consumer, 2)).map(fields)).to.deep.equal([
      ['first', 'o', { a: 'b' }, 1, false],
      [undefined, undefined, {}, 2, true],
    ]);
  });

  it('reads a batch of one, an entry with no checksum, and one with broker metadata', async () => {
    const consumer = await broker.subscribe();
    broker.store(batch(['alone']));
    broker.store(entry('unchecked').subarray(6));
    broker.store(Buffer.concat([Buffer.of(0x0e, 0x02), uint32(2), Buffer.of(8, 1), entry('stamped')]));
    expect(texts(await pull(consumer, 3))).to.deep.equal(['alone', 'unchecked', 'stamped']);
  });

  it('skips what is acked or compacted away, and acks an entry of which nothing is left', async () => {
    const consumer = await broker.subscribe({ receiverQueueSize: 4 });
    broker.store(batch(numbers(70)), { cost: 2, ackSet: [0b110n] });
    broker.store(batch([{ compactedOut: true }, 'kept']), { cost: 2 });
    broker.store(batch([{ compactedOut: true }]));
    broker.store(entry('last'));
    expect(texts(await pull(consumer, 4))).to.deep.equal(['1', '2', 'kept', 'last']);
    await until(() => broker.acked().length > 0 && broker.consumer.permits > 0);
    expect(broker.acked()).to.deep.equal([2]);
    expect(broker.consumer.permits).to.be.at.most(4);
  });

  it('keeps the order of entries of every compression while its library loads', async () => {
    const types = ['Zstd', 'Snappy', 'LZ4', 'Zlib'];
    // Once it knows a size, the consumer asks for the rest together.
    broker.store(entry('first'));
    for (const compression of types) {
      const plain = records([compression]);
      const packed = (await loadCompression(compression)).compress(plain);
      broker.store(entry(packed, { compression, uncompressedSize: plain.length, numMessagesInBatch: 1 }));
      broker.store(entry('plain'));
    }
    const { lines } = await runProgram(new URL('print-messages.js', import.meta.url), broker.url, '9');
    expect(lines.slice(1)).to.deep.equal(types.flatMap((type) => [type, 'plain']));
  });

  const zlib = (size) => ({ compression: 'Zlib', uncompressedSize: size });
  for (const [what, bytes, cost, text] of [
    ['a wrong checksum', spoiled(batch(numbers(9))), 9, 'checksum'],
    [
      'a batch with fewer messages than it claims',
      batch(['aaaaaaaa', 'bbbbbbbb'], { numMessagesInBatch: 3 }),
      3,
      'claims',
    ],
    ['a batch with more messages than it claims', batch(numbers(3), { numMessagesInBatch: 2 }), 2, 'claims'],
    ['a batch that claims two billion', batch(['a'], { numMessagesInBatch: 2e9 }), 2e9, 'claims'],
    ['a payload that inflates past its size', entry(deflateSync(Buffer.alloc(1e6)), zlib(10)), 1, 'Zlib'],
    ['a payload that claims over 100 MiB', entry(deflateSync('a'), zlib(2 ** 31)), 1, 'over the limit'],
    ['an unknown compression', entry('a', { compression: 'Brotli' }), 1, 'unknown'],
    ['metadata that runs past the end', uint32(99), 1, 'malformed'],
    [
      'a chunk of a message over 100 MiB',
      chunks('u', ['a', 'b'], { totalChunkMsgSize: 2 ** 30 })[0],
      1,
      'over the limit',
    ],
    ['a chunk past the last', chunks('u', ['a', 'b'], { chunkId: 2 })[0], 1, 'chunk 2 of 2'],
    ['a chunk larger than its message', chunks('u', ['aaa', 'b'], { totalChunkMsgSize: 2 })[0], 1, 'not 2'],
  ]) {
    it(`reports ${what}, acks nothing of it, and loses no permit`, async () => {
      const seen = [];
      const consumer = await broker.subscribe({
        receiverQueueSize: 2,
        listener: (message) => void seen.push(message.text()),
      });
      const rejected = record(consumer, 'rejected');
      for (const each of range(3)) {
        broker.store(bytes, { cost });
        broker.store(entry(`good ${each}`));
      }
      await until(() => seen.length === 3 && broker.consumer.permits > 0);
      await consumer.flush();
      expect(rejected.map(({ message }) => message.includes(text))).to.deep.equal([true, true, true]);
      expect(broker.acked()).to.deep.equal([1, 3, 5]);
      expect(broker.consumer.permits).to.be.at.most(2);
      expect(broker.peers).to.have.length(1);
    });
  }

  it('warns once of a KeyShared batch that holds several keys', async () => {
    const consumer = await broker.subscribe({ subscriptionType: 'KeyShared' });
    const keyed = (...keys) => batch(keys.map((partitionKey) => ({ partitionKey })));
    broker.store(keyed('a', 'a'), { cost: 2 });
    broker.store(keyed('b', 'b'), { cost: 2 });
    await pull(consumer, 4);
    expect(broker.warnings()).to.deep.equal([]);
    broker.store(keyed('a', 'b'), { cost: 2 });
    broker.store(keyed('a', 'b'), { cost: 2 });
    await pull(consumer, 4);
    expect(broker.warnings()).to.have.length(1);
    expect(broker.warnings()[0]).to.include('key-based batching');
  });

  describe('that are encrypted', () => {
    function encrypted(plain, metadata) {
      const { keys, iv, payload } = new Encryptor({ ours: keyPair('ours').publicKey }).encrypt(plain);
      const encryptionKeys = keys.map(({ name, value }) => ({ key: name, value }));
      return entry(payload, { encryptionKeys, encryptionParam: iv, ...metadata });
    }

    async function afterWrongKey(onFailure) {
      const consumer = await broker.subscribe({
        decryption: { privateKey: keyPair('other').privateKey, onFailure },
      });
      broker.store(encrypted(records(['a', 'b']), { numMessagesInBatch: 2 }), { cost: 2 });
      broker.store(entry('plain'));
      const [first] = await pull(consumer, 1);
      await consumer.flush();
      expect(broker.warnings().join()).to.include('no private key fits');
      return first;
    }

    it('decrypts a batch, and each chunk before it joins them', async () => {
      const consumer = await broker.subscribe({ decryption: { privateKey: keyPair('ours').privateKey } });
      const whole = { uuid: 'u', numChunksFromMsg: 2, totalChunkMsgSize: 2 };
      broker.store(encrypted(records(['a', 'b']), { numMessagesInBatch: 2 }), { cost: 2 });
      for (const chunkId of [0, 1])
        broker.store(encrypted(Buffer.from('cd'[chunkId]), { ...whole, chunkId }));
      expect(texts(await pull(consumer, 3))).to.deep.equal(['a', 'b', 'cd']);
    });

    it('rejects one that no key fits, and leaves it unacked', async () => {
      expect((await afterWrongKey(undefined)).text()).to.equal('plain');
      expect(broker.acked()).to.deep.equal([]);
    });

    it("acks it with a warning under 'Discard'", async () => {
      expect((await afterWrongKey('Discard')).text()).to.equal('plain');
      await until(() => broker.acked().includes(0));
    });

    it("hands it out whole and still encrypted under 'Consume'", async () => {
      expect((await afterWrongKey('Consume')).data).to.have.length(records(['a', 'b']).length + 16);
    });
  });
});
