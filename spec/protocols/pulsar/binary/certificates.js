import { execFileSync } from 'node:child_process';

/** A `{ key, cert }` that is its own authority, for a server at `address` or a client with the role `name`. */
export function selfSigned({ name = 'pulsar', address = '127.0.0.1' } = {}) {
  const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=${name} -keyout - -addext subjectAltName=IP:${address}`;
  const pem = execFileSync('openssl', request.split(' '), { encoding: 'utf8', stdio: 'pipe' });
  const [key, cert] = pem.split(/(?=-----BEGIN CERTIFICATE)/);
  return { key, cert };
}
