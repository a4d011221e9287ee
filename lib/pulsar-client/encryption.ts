import { readFileSync } from 'node:fs';
import { Encryptor } from '../protocols/pulsar/binary/payload/encryption.js';
import type { BrokerProducerOptions, BrokerSubscribeOptions } from '../seam/broker-options.js';
import { invalid } from '../support/options.js';
import type { ConsumerOptions, ProducerConfig } from './config.js';
import { CryptoKeyReader, type EncryptionKeyInfo, noKey } from './crypto-key-reader.js';
import { type Given, isObject, nameOf, namesOf, objectOf, propertiesOf, translate } from './given.js';
import type { Log } from './logging.js';
import { Fault } from './results.js';

type KeySource = (
  name: string,
  metadata: Readonly<Record<string, string>>,
) => { key: Uint8Array; metadata?: Record<string, string> };

/** A reader wins over a file. */
function keySourceOf(reader: unknown, method: keyof CryptoKeyReader, path: unknown): KeySource | undefined {
  if (!isObject(reader)) return typeof path === 'string' ? () => ({ key: readFileSync(path) }) : undefined;
  if (!(reader instanceof CryptoKeyReader)) throw invalid('cryptoKeyReader', 'a CryptoKeyReader', reader);
  return (name, metadata) => {
    const info = objectOf<EncryptionKeyInfo>(reader[method](name, { ...metadata }));
    if (!ArrayBuffer.isView(info?.key)) throw noKey(method, name);
    return { key: info.key as Uint8Array, metadata: propertiesOf(info.metadata) };
  };
}

/**
 * Gives a Fault if a key cannot be used. As in pulsar-client, that fails each send and not the producer.
 * @internal
 */
export function encryptionOf(
  config: Given<ProducerConfig>,
  log: Log,
): BrokerProducerOptions['encryption'] | Fault {
  const source = keySourceOf(config.cryptoKeyReader, 'getPublicKey', config.publicKeyPath);
  const names = namesOf([
    nameOf(config.publicKeyPath) && config.encryptionKey,
    ...namesOf(config.encryptionKeys),
  ]);
  if (!source || names.length === 0) {
    if (source ?? config.encryptionKey ?? config.encryptionKeys) {
      log.warn(
        'Messages will not be encrypted. That takes publicKeyPath with encryptionKey, or cryptoKeyReader with encryptionKeys',
      );
    }
    return undefined;
  }
  try {
    const publicKeys = Object.fromEntries(names.sort().map((name) => [name, source(name, {})]));
    // Throws for what is no RSA key.
    new Encryptor(publicKeys);
    return { publicKeys };
  } catch (error) {
    return new Fault('CryptoError', 'A public key cannot be used, so nothing is sent', error);
  }
}

/** @internal */
export function decryptionOf(config: Given<ConsumerOptions>): BrokerSubscribeOptions['decryption'] {
  const source = keySourceOf(config.cryptoKeyReader, 'getPrivateKey', config.privateKeyPath);
  return {
    privateKey: source && ((name, metadata) => source(name, metadata).key),
    onFailure: translate(config.cryptoFailureAction, { DISCARD: 'Discard', CONSUME: 'Consume' } as const),
  };
}
