import { generateKeyPairSync } from 'node:crypto';

const made = new Map();

/** An RSA `{ publicKey, privateKey }` as PEM, which is the same each time for a name. */
export function keyPair(name) {
  const encodings = {
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
  };
  if (!made.has(name)) made.set(name, generateKeyPairSync('rsa', { modulusLength: 2048, ...encodings }));
  return made.get(name);
}
