// End-to-end encryption, as Pulsar's own clients do it.
// - A payload is AES-256-GCM ciphertext followed by its tag, under a data key and an IV that is fresh for each entry.
// - The entry's metadata has the IV, and the data key wrapped with RSA-OAEP for each public key.
import { Buffer } from 'node:buffer';
import type * as Crypto from 'node:crypto';
import type { KeyObject } from 'node:crypto';
import { platform } from '#platform';
import type { BrokerSubscribeOptions, Pem } from '../../../../seam/broker-options.js';
import { MillraceError, wrapError } from '../../../../support/errors.js';
import { invalidOption, show } from '../../../../support/options.js';

const CIPHER = 'aes-256-gcm';
const DATA_KEY_BYTES = 32;
const IV_BYTES = 12;
const TAG_BYTES = 16;
const DATA_KEY_LIFE_MS = 4 * 60 * 60 * 1000;
const MAX_CACHED_DATA_KEYS = 1000;

/** Only a program that encrypts pays for loading it. */
const nodeCrypto = (): typeof Crypto => process.getBuiltinModule('node:crypto');

/** The data key, for the holder of one private key. */
export interface WrappedKey {
  readonly name: string;
  readonly value: Uint8Array;
  readonly metadata?: Readonly<Record<string, string>>;
}

export interface Encrypted {
  readonly keys: readonly WrappedKey[];
  readonly iv: Uint8Array;
  readonly payload: Uint8Array;
}

export type Encrypt = (plain: Uint8Array) => Encrypted;

/** A public key, alone or with what the consumers' key function is to be told about it. */
type PublicKey = Pem | { readonly key: Pem; readonly metadata?: WrappedKey['metadata'] };

export class Encryptor {
  readonly #publicKeys: (Omit<WrappedKey, 'value'> & { readonly key: KeyObject })[];
  #dataKey = nodeCrypto().randomBytes(DATA_KEY_BYTES);
  #wrapped: WrappedKey[];
  #madeAt = Date.now();

  /** Throws INVALID_OPTION for a key that cannot be used. */
  constructor(publicKeys: Readonly<Record<string, PublicKey>>) {
    this.#publicKeys = Object.entries(publicKeys).map(([name, given]) => {
      const { key, metadata } = typeof given === 'object' && 'key' in given ? given : { key: given };
      const option = `encryption.publicKeys[${show(name)}]`;
      return { name, metadata, key: rsaKey(nodeCrypto().createPublicKey, key, option, 'public') };
    });
    if (this.#publicKeys.length === 0)
      throw invalidOption('encryption.publicKeys must hold at least one key');
    this.#wrapped = this.#wrap();
  }

  encrypt(plain: Uint8Array): Encrypted {
    if (Date.now() - this.#madeAt >= DATA_KEY_LIFE_MS) {
      this.#dataKey = nodeCrypto().randomBytes(DATA_KEY_BYTES);
      this.#wrapped = this.#wrap();
      this.#madeAt = Date.now();
    }
    return encrypt(plain, this.#dataKey, this.#wrapped);
  }

  #wrap(): WrappedKey[] {
    return this.#publicKeys.map(({ key, ...about }) => ({
      ...about,
      value: nodeCrypto().publicEncrypt(key, this.#dataKey),
    }));
  }
}

type PrivateKeyOption = NonNullable<BrokerSubscribeOptions['decryption']>['privateKey'];

export class Decryptor {
  readonly #privateKeyFor: (wrapped: WrappedKey) => KeyObject;
  /** By their wrapped bytes. A producer keeps one for hours, and unwrapping takes a millisecond. */
  readonly #dataKeys = new Map<string, Uint8Array>();

  /** Throws INVALID_OPTION for a key that cannot be used. Without one, nothing can be decrypted. */
  constructor(privateKey: PrivateKeyOption) {
    const parse = (pem: Pem): KeyObject =>
      rsaKey(nodeCrypto().createPrivateKey, pem, 'decryption.privateKey', 'private');
    if (typeof privateKey === 'function') {
      this.#privateKeyFor = ({ name, metadata = {} }) => parse(privateKey(name, metadata));
      return;
    }
    const key = privateKey === undefined ? undefined : parse(privateKey);
    this.#privateKeyFor = () => {
      if (key) return key;
      throw invalidOption('subscribe() was given no decryption.privateKey');
    };
  }

  /** Throws DECODE_FAILED. */
  decrypt({ keys, iv, payload }: Encrypted): Uint8Array {
    const dataKey = this.#dataKeyIn(keys);
    try {
      const decipher = nodeCrypto().createDecipheriv(CIPHER, dataKey, iv, { authTagLength: TAG_BYTES });
      decipher.setAuthTag(payload.subarray(-TAG_BYTES));
      const plain = decipher.update(payload.subarray(0, -TAG_BYTES));
      decipher.final();
      return plain;
    } catch (error) {
      throw wrapError('DECODE_FAILED', 'The encrypted payload is damaged or was altered', error);
    }
  }

  /** Encrypts for the readers of a message that had these keys, which needs none of their public keys. */
  encryptLike(keys: readonly WrappedKey[]): Encrypt {
    const dataKey = this.#dataKeyIn(keys);
    return (plain) => encrypt(plain, dataKey, keys);
  }

  #dataKeyIn(keys: readonly WrappedKey[]): Uint8Array {
    for (const { value } of keys) {
      const known = this.#dataKeys.get(platform.encodeBase64(value));
      if (known) return known;
    }
    let failure: unknown;
    for (const wrapped of keys) {
      try {
        return this.#unwrap(wrapped);
      } catch (error) {
        failure = error;
      }
    }
    const names = keys.slice(0, 10).map(({ name }) => show(name));
    const context = `The message is encrypted for ${names.join(' or ')}, and no private key fits`;
    throw wrapError('DECODE_FAILED', context, failure);
  }

  #unwrap(wrapped: WrappedKey): Uint8Array {
    const dataKey = nodeCrypto().privateDecrypt(this.#privateKeyFor(wrapped), wrapped.value);
    if (this.#dataKeys.size >= MAX_CACHED_DATA_KEYS) this.#dataKeys.clear();
    this.#dataKeys.set(platform.encodeBase64(wrapped.value), dataKey);
    return dataKey;
  }
}

function encrypt(plain: Uint8Array, dataKey: Uint8Array, keys: readonly WrappedKey[]): Encrypted {
  const iv = nodeCrypto().randomBytes(IV_BYTES);
  const cipher = nodeCrypto().createCipheriv(CIPHER, dataKey, iv);
  return { keys, iv, payload: Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]) };
}

function rsaKey(parse: (pem: string) => KeyObject, pem: Pem, option: string, kind: string): KeyObject {
  const expected = `${option} must be the text of an RSA ${kind} key in PEM form`;
  let key: KeyObject;
  try {
    // A key that came through an environment variable often has its line ends escaped.
    key = parse((typeof pem === 'string' ? pem : platform.decodeText(pem)).replaceAll('\\n', '\n'));
  } catch (cause) {
    throw new MillraceError('INVALID_OPTION', `${expected}, not a file's name, and with no passphrase`, {
      cause,
    });
  }
  if (key.asymmetricKeyType === 'rsa') return key;
  throw invalidOption(`${expected}, but its type is ${String(key.asymmetricKeyType)}`);
}
