import { Buffer } from 'node:buffer';
import { BinaryDelivery } from '../protocols/pulsar/binary/consume/delivery.js';
import type { Delivery } from '../seam/consuming.js';
import { translate } from './given.js';

/** How batches are compressed. */
export type CompressionType = 'None' | 'Zlib' | 'LZ4' | 'ZSTD' | 'SNAPPY';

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
