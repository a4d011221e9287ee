// What each SASL mechanism says. No error quotes any of it, since it holds or proves a secret.
import { Buffer } from 'node:buffer';
import { promisify } from 'node:util';
import { MillraceError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import type { KafkaAuth } from '../options.js';

/** Says one thing to the broker, and gives its reply. */
export type Exchange = (said: string) => Promise<string>;

/** Fewer would make the proof cheap to guess from, and more would keep a thread busy for seconds. */
const SCRAM_ITERATIONS = { min: 4096, max: 1_000_000 };
/** No channel binding, and no other user to act as. */
const GS2_HEADER = 'n,,';

export const WITH_PASSWORD: Record<
  KafkaAuth['mechanism'],
  (exchange: Exchange, auth: KafkaAuth) => Promise<unknown>
> = {
  PLAIN: (exchange, { user, password }) => exchange(`\0${user}\0${password}`),
  'SCRAM-SHA-256': (exchange, auth) => scram(exchange, auth, 'sha256'),
  'SCRAM-SHA-512': (exchange, auth) => scram(exchange, auth, 'sha512'),
};

/** RFC 7628. A refusal comes as a reply that is not empty. */
export async function oauthBearer(exchange: Exchange, token: string): Promise<void> {
  const reply = await exchange(`${GS2_HEADER}\x01auth=Bearer ${token}\x01\x01`);
  if (reply !== '') throw new MillraceError('AUTH_FAILED', `Kafka refused the token: ${show(reply)}`);
}

/** RFC 5802, but for the password, which Kafka does not normalise. */
async function scram(exchange: Exchange, { user, password }: KafkaAuth, hash: string): Promise<void> {
  const { createHash, createHmac, pbkdf2, randomBytes } = process.getBuiltinModule('node:crypto');
  const hmac = (key: Buffer, text: string): Buffer => createHmac(hash, key).update(text).digest();
  const ownNonce = randomBytes(24).toString('base64url');
  const first = `n=${user.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=${ownNonce}`;
  const challenge = await exchange(GS2_HEADER + first);

  const [, nonce = '', salt = '', count] = /^r=([^,]+),s=([^,]+),i=(\d+)/.exec(challenge) ?? [];
  const iterations = Number(count);
  if (!nonce.startsWith(ownNonce)) throw untrusted('did not answer the challenge that it was given');
  const { min, max } = SCRAM_ITERATIONS;
  if (iterations < min || iterations > max)
    throw untrusted(`asks for ${iterations} iterations, where ${min} to ${max} are allowed`);

  const keyBytes = createHash(hash).digest().length;
  const salted = await promisify(pbkdf2)(password, Buffer.from(salt, 'base64'), iterations, keyBytes, hash);
  const last = `c=${btoa(GS2_HEADER)},r=${nonce}`;
  const transcript = `${first},${challenge},${last}`;
  const clientKey = hmac(salted, 'Client Key');
  const signature = hmac(createHash(hash).update(clientKey).digest(), transcript);
  const proof = Buffer.from(clientKey.map((byte, at) => byte ^ signature.readUInt8(at)));
  const [verdict] = (await exchange(`${last},p=${proof.toString('base64')}`)).split(',');

  if (verdict !== `v=${hmac(hmac(salted, 'Server Key'), transcript).toString('base64')}`)
    throw untrusted('could not prove that it knows the password');
}

function untrusted(fault: string): MillraceError {
  return new MillraceError('AUTH_FAILED', `SCRAM failed: the broker ${fault}`);
}
