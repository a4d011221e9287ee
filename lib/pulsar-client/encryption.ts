import { Buffer } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { BinaryDelivery } from '../protocols/pulsar/binary/consume/delivery.js';
import { Encryptor } from '../protocols/pulsar/binary/payload/encryption.js';
import type { BrokerProducerOptions, BrokerSubscribeOptions } from '../seam/broker-options.js';
import type { Delivery } from '../seam/consuming.js';
import { MillraceError } from '../support/errors.js';
import { invalid, show } from '../support/options.js';
import type { CompressionType, ConsumerConfig, ProducerConfig } from './config.js';
import { type Given, isObject, nameOf, namesOf, objectOf, propertiesOf, translate } from './given.js';
import type { Log } from './logging.js';
import { Fault } from './results.js';

/** An RSA key in PEM form. A public key's `metadata` travels with each message, and reaches `getPrivateKey`. */
export interface EncryptionKeyInfo {
  /** The PEM text's bytes. */
  key: Buffer;
  /** Your own notes on the key, such as its version. */
  metadata: Record<string, string>;
}

/** A message's data key, wrapped under the public key named `key`. */
export interface EncryptionKey {
  /** The public key's name. */
  key: string;
  /** The wrapped data key. */
  value: Buffer;
  /** What `getPublicKey` gave. */
  metadata: Record<string, string>;
}

/** All that is needed to decrypt a payload. */
export interface EncryptionContext {
  /** One for each public key. */
  keys: EncryptionKey[];
  /** The initialization vector. */
  param: Buffer;
  /** Empty for AES-256-GCM. */
  algorithm: string;
  /** What was applied before encryption. */
  compressionType: CompressionType;
  /** 0 if the producer left it out. */
  uncompressedMessageSize: number;
  /** -1 for a message that is not in a batch. */
  batchSize: number;
  /** The payload is still encrypted, and may be a whole batch. */
  isDecryptionFailed: boolean;
}

/** Extend it to supply keys by name. */
export class CryptoKeyReader {
  /** Called for each of `encryptionKeys` when a producer is made. */
  getPublicKey(keyName: string, metadata: Record<string, string>): EncryptionKeyInfo;
  getPublicKey(keyName: string): EncryptionKeyInfo {
    throw noKey('getPublicKey', keyName);
  }

  /** Called for a data key that is new to the consumer. It may throw for a name that it lacks. */
  getPrivateKey(keyName: string, metadata: Record<string, string>): EncryptionKeyInfo;
  getPrivateKey(keyName: string): EncryptionKeyInfo {
    throw noKey('getPrivateKey', keyName);
  }
}

function noKey(method: string, keyName: string): MillraceError {
  return new MillraceError('INVALID_STATE', `cryptoKeyReader.${method}() gave no key for ${show(keyName)}`);
}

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
export function decryptionOf(config: Given<ConsumerConfig>): BrokerSubscribeOptions['decryption'] {
  const source = keySourceOf(config.cryptoKeyReader, 'getPrivateKey', config.privateKeyPath);
  return {
    privateKey: source && ((name, metadata) => source(name, metadata).key),
    onFailure: translate(config.cryptoFailureAction, { DISCARD: 'Discard', CONSUME: 'Consume' } as const),
  };
}

/** @internal */
export function contextOf(delivery: Delivery): EncryptionContext | null {
  const encryption = delivery instanceof BinaryDelivery && delivery.encryption();
  if (!encryption) return null;
  const { keys, iv, algorithm, compressionType, uncompressedSize, batchSize, isDecrypted } = encryption;
  return {
    keys: keys.map(({ name, value, metadata }) => ({
      key: name,
      value: Buffer.from(value),
      metadata: { ...metadata },
    })),
    param: Buffer.from(iv),
    algorithm: algorithm ?? '',
    compressionType:
      translate<CompressionType>(compressionType, {
        Zlib: 'Zlib',
        LZ4: 'LZ4',
        Zstd: 'ZSTD',
        Snappy: 'SNAPPY',
      }) ?? 'None',
    uncompressedMessageSize: uncompressedSize,
    batchSize: batchSize ?? -1,
    isDecryptionFailed: !isDecrypted,
  };
}
