import { MillraceError } from '../support/errors.js';
import { show } from '../support/options.js';

/** An RSA key in PEM form. A public key's `metadata` travels with each message, and reaches `getPrivateKey`. */
export interface EncryptionKeyInfo {
  /** The PEM text's bytes. */
  key: Buffer;
  /** Your own notes on the key, such as its version. */
  metadata: Record<string, string>;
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

/** @internal */
export function noKey(method: string, keyName: string): MillraceError {
  return new MillraceError('INVALID_STATE', `cryptoKeyReader.${method}() gave no key for ${show(keyName)}`);
}
