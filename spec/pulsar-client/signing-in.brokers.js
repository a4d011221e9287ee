import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { expect } from 'chai';
import Pulsar from '../../lib/pulsar-client/index.js';
import { pulsarAddon } from '../brokers/pulsar-addon.js';
import { startPulsar } from '../brokers/pulsar-server.js';
import { afterSpec } from '../support/cleanup.js';
import { claimPorts } from '../support/ports.js';
import { signingIn } from './programs/signing-in.js';
import { runOnBoth } from './rig.js';

const PROVIDERS = ['Token', 'Basic', 'Tls'].map(
  (kind) => `org.apache.pulsar.broker.authentication.AuthenticationProvider${kind}`,
);

/** An OAuth 2 server that gives this token for the client `me` with the secret `secret`. */
async function startIssuer(token) {
  const server = createServer(async (request, response) => {
    const form = new URLSearchParams((await request.toArray()).join(''));
    const isKnown =
      ['client_id', 'client_secret', 'audience', 'scope'].map((name) => form.get(name)).join() ===
      'me,secret,pulsar,all';
    if (request.method === 'GET') response.end(JSON.stringify({ token_endpoint: `${url}/token` }));
    else if (isKnown) response.end(JSON.stringify({ access_token: token, expires_in: 3600 }));
    else response.writeHead(401).end('{"error":"invalid_client"}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, stop: () => server.close() };
}

describe('millrace/pulsar-client on a secured broker, like the add-on,', () => {
  let folder, server, issuer, broker;

  before(async function () {
    this.timeout(600_000);
    folder = mkdtempSync(join(tmpdir(), 'millrace-credentials-'));
    const file = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name));
    const openssl = (command) =>
      execFileSync('openssl', command.split(' '), { cwd: folder, encoding: 'utf8', stdio: 'pipe' });
    openssl('req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=admin -keyout key.pem -out cert.pem');
    const [certificatePath, privateKeyPath] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
    const [brokerServicePort, brokerServicePortTls] = await claimPorts([0, 0]);
    const [serviceUrl, secureUrl] = [
      `pulsar://127.0.0.1:${brokerServicePort}`,
      `pulsar+ssl://127.0.0.1:${brokerServicePortTls}`,
    ];
    const settings = {
      brokerServicePort,
      brokerServicePortTls,
      advertisedListeners: `inside:${serviceUrl},inside:${secureUrl}`,
      authenticationProviders: PROVIDERS.join(),
      basicAuthConf: file('passwords', `admin:${openssl('passwd -apr1 secret')}`),
      tlsTrustCertsFilePath: certificatePath,
    };
    const tls = { cert: readFileSync(certificatePath), key: readFileSync(privateKeyPath) };
    [server] = await Promise.all([startPulsar({ auth: true, tls, settings }), pulsarAddon()]);
    issuer = await startIssuer(server.token());
    broker = {
      serviceUrl,
      secureUrl,
      adminUrl: server.url.replace(/^ws/, 'http'),
      token: server.token(),
      strangersToken: server.token('stranger'),
      issuerUrl: issuer.url,
      keyFile: file('client.json', '{ "client_id": "me", "client_secret": "secret" }'),
      certificatePath,
      privateKeyPath,
      otherAuthorityPath: file('other.pem', rootCertificates[0]),
    };
  });

  after(async () => {
    issuer?.stop();
    await server?.stop();
    rmSync(folder, { recursive: true });
  });

  it("checks the broker's name unless told not to, where the add-on does not", async () => {
    const config = { serviceUrl: broker.secureUrl, tlsTrustCertsFilePath: broker.certificatePath };
    const client = new Pulsar.Client(config);
    afterSpec(() => client.close());
    const error = await client.createProducer({ topic: 'a' }).catch((thrown) => thrown);
    expect(error.message).to.equal('Failed to create producer: ConnectError');
    expect(error.cause.message).to.match(/does not match/);
  });

  for (const [name, program] of Object.entries(signingIn)) {
    it(name, async () => {
      const { ours, theirs } = await runOnBoth(name, program, broker);
      expect(ours).to.deep.equal(theirs);
      expect(Object.values(ours)[0]).to.equal('resolves signed in');
    });
  }
});
