import { generateKeyPairSync, subtle } from 'node:crypto';
import { expect } from 'chai';
import sinon from 'sinon';
import { Decryptor, Encryptor } from '../../../../../lib/protocols/pulsar/binary/payload/encryption.js';
import { failsWith } from '../../../../support/waiting.js';
import { keyPair } from './key-pairs.js';

describe('an encrypted payload', () => {
  const secret = Buffer.from('the secret');
  const encryptorFor = (...names) =>
    new Encryptor(Object.fromEntries(names.map((name) => [name, keyPair(name).publicKey])));
  const decryptorOf = (name) => new Decryptor(keyPair(name).privateKey);

  it('is read with the private key of any of its public keys', () => {
    for (const plain of [secret, Buffer.alloc(0)]) {
      const encrypted = encryptorFor('a', 'b').encrypt(plain);
      for (const name of ['a', 'b']) expect(decryptorOf(name).decrypt(encrypted)).to.deep.equal(plain);
    }
  });

  it('is AES-256-GCM with the tag last, under a key wrapped with OAEP and SHA-1', async () => {
    const { privateKey, publicKey } = await subtle.generateKey(
      { name: 'RSA-OAEP', hash: 'SHA-1', modulusLength: 1024, publicExponent: Buffer.of(1, 0, 1) },
      true,
      ['wrapKey', 'unwrapKey'],
    );
    const der = Buffer.from(await subtle.exportKey('spki', publicKey)).toString('base64');
    const pem = `-----BEGIN PUBLIC KEY-----\n${der}\n-----END PUBLIC KEY-----`;
    const { keys, iv, payload } = new Encryptor({ a: pem }).encrypt(secret);
    const key = await subtle.unwrapKey('raw', keys[0].value, privateKey, 'RSA-OAEP', 'AES-GCM', false, [
      'decrypt',
    ]);
    expect([key.algorithm.length, iv.length]).to.deep.equal([256, 12]);
    expect(Buffer.from(await subtle.decrypt({ name: 'AES-GCM', iv }, key, payload))).to.deep.equal(secret);
  });

  it('has a fresh IV each time, and a fresh data key after four hours', () => {
    const clock = sinon.useFakeTimers({ toFake: ['Date'] });
    try {
      const encryptor = encryptorFor('a');
      const [first, second] = [encryptor.encrypt(secret), encryptor.encrypt(secret)];
      clock.tick(4 * 3600_000);
      const later = encryptor.encrypt(secret);
      expect(second.iv).not.to.deep.equal(first.iv);
      expect(second.keys).to.deep.equal(first.keys);
      expect(later.keys).not.to.deep.equal(first.keys);
      expect(decryptorOf('a').decrypt(later)).to.deep.equal(secret);
    } finally {
      clock.restore();
    }
  });

  it('asks a key function by name, once for each data key', () => {
    const privateKey = sinon.spy((name) => (name === 'b' ? keyPair('b').privateKey : undefined));
    const [encryptor, decryptor] = [encryptorFor('a', 'b'), new Decryptor(privateKey)];
    for (let n = 0; n < 3; n++) expect(decryptor.decrypt(encryptor.encrypt(secret))).to.deep.equal(secret);
    expect(privateKey.args.map(([name]) => name)).to.deep.equal(['a', 'b']);
  });

  it("carries a public key's metadata to the key function", () => {
    const privateKey = sinon.stub().returns(keyPair('a').privateKey);
    const encryptor = new Encryptor({ a: { key: keyPair('a').publicKey, metadata: { version: '2' } } });
    new Decryptor(privateKey).decrypt(encryptor.encrypt(secret));
    expect(privateKey.args).to.deep.equal([['a', { version: '2' }]]);
  });

  it('can be made by one reader for all the readers of another', () => {
    const { keys } = encryptorFor('a', 'b').encrypt(Buffer.from('the original'));
    expect(decryptorOf('b').decrypt(decryptorOf('a').encryptLike(keys)(secret))).to.deep.equal(secret);
  });

  it('is DECODE_FAILED, naming its keys, with the wrong private key or none', async () => {
    const encrypted = encryptorFor('a').encrypt(secret);
    await failsWith(() => decryptorOf('b').decrypt(encrypted), 'DECODE_FAILED', /encrypted for "a"/);
    await failsWith(() => new Decryptor().decrypt(encrypted), 'DECODE_FAILED', /decryption\.privateKey/);
  });

  it('is DECODE_FAILED once it is altered or cut short', async () => {
    const encrypted = encryptorFor('a').encrypt(secret);
    const { payload, iv } = encrypted;
    for (const change of [
      { payload: payload.map((byte, at) => (at === 0 ? byte ^ 1 : byte)) },
      { payload: payload.subarray(0, -1) },
      { payload: payload.subarray(0, 4) },
      { iv: iv.subarray(0, 0) },
    ]) {
      await failsWith(
        () => decryptorOf('a').decrypt({ ...encrypted, ...change }),
        'DECODE_FAILED',
        /altered/,
      );
    }
  });

  it('takes keys as files and environment variables hold them', () => {
    const { publicKey, privateKey } = keyPair('a');
    for (const saved of [
      (pem) => Buffer.from(`\ufeff${pem.replaceAll('\n', '\r\n')}`),
      (pem) => pem.replaceAll('\n', '\\n'),
    ]) {
      const encrypted = new Encryptor({ a: saved(publicKey) }).encrypt(secret);
      expect(new Decryptor(saved(privateKey)).decrypt(encrypted)).to.deep.equal(secret);
    }
  });

  it('needs RSA keys in PEM form, and never shows what it was given', async () => {
    const curve = generateKeyPairSync('ed25519').publicKey.export({ type: 'spki', format: 'pem' });
    await failsWith(() => new Encryptor({}), 'INVALID_OPTION', /at least one/);
    await failsWith(() => new Encryptor({ a: curve }), 'INVALID_OPTION', /RSA.*ed25519/);
    await failsWith(
      () => new Decryptor('hunter2.pem'),
      'INVALID_OPTION',
      /^(?!.*hunter2).*not a file's name/,
    );
  });
});
