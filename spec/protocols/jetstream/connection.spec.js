import { nkeys } from '@nats-io/nats-core';
import { expect } from 'chai';
import sinon from 'sinon';
import { Channel } from '../../../lib/protocols/jetstream/nats/channel.js';
import { checkSettings } from '../../../lib/protocols/jetstream/settings.js';
import { failsWith } from '../../support/waiting.js';
import { ScriptedLink } from './scripted-link.js';

async function connected(auth, token) {
  const link = Object.assign(new ScriptedLink({ info: { nonce: 'a-nonce' } }), { token });
  await Channel.open(link, checkSettings({ auth }));
  return { link, fields: JSON.parse(link.lines[0].slice('CONNECT '.length)) };
}

describe('a NATS connection', () => {
  it('asks for headers, statuses and later INFOs, and for no +OK', async () => {
    const { fields } = await connected(undefined, 'a "token"');
    expect(fields).to.include({
      verbose: false,
      protocol: 1,
      headers: true,
      no_responders: true,
      auth_token: 'a "token"',
    });
  });

  it("answers the server's pings, and probes with its own", async () => {
    const { link } = await connected();
    link.say('+OK\r\nPING\r\n');
    link.probe();
    expect(link.lines.slice(-2)).to.deep.equal(['PONG', 'PING']);
    expect(link.failure).to.equal(undefined);
  });

  for (const [line, code] of [
    ["-ERR 'Authorization Violation'", 'AUTH_FAILED'],
    ["-ERR 'User Authentication Expired'", 'AUTH_FAILED'],
    [`-ERR 'Permissions Violation for Subscription to "_INBOX.a"'`, 'AUTH_FAILED'],
    ["-ERR 'Authentication Timeout'", 'CONNECTION_FAILED'],
    ["-ERR 'Stale Connection'", 'CONNECTION_FAILED'],
    ["-ERR 'maximum subscriptions exceeded'", 'LIMIT_EXCEEDED'],
    ["-ERR 'Unknown Protocol Operation'", 'PROTOCOL_ERROR'],
    ['{"type":"hello"}', 'PROTOCOL_ERROR'],
  ]) {
    it(`ends with ${code} on ${line}`, async () => {
      const { link } = await connected();
      link.say(`${line}\r\n`);
      expect(link.failure.code).to.equal(code);
    });
  }

  it('refuses a server that is too old, or does not say', async () => {
    for (const version of ['2.8.4', undefined, {}]) {
      await failsWith(
        Channel.open(new ScriptedLink({ info: { version } }), checkSettings()),
        'UNSUPPORTED',
        '2.9',
      );
    }
  });

  it('signs the nonce as the reference implementation of nkeys does', async () => {
    const user = nkeys.createUser();
    const sig = Buffer.from(user.sign(Buffer.from('a-nonce'))).toString('base64url');
    expect((await connected({ nkeySeed: user.getSeed() })).fields).to.include({
      nkey: user.getPublicKey(),
      sig,
    });
    const creds = `-----BEGIN NATS USER JWT-----\r\neyJa.b-b.c_c\r\n\r\n${Buffer.from(user.getSeed())}\r\n`;
    expect((await connected({ creds })).fields)
      .to.include({ jwt: 'eyJa.b-b.c_c', sig })
      .and.not.have.property('nkey');
  });

  it('says what is missing where WebCrypto has no Ed25519', async () => {
    sinon.stub(crypto.subtle, 'importKey').rejects(new Error('Unrecognized name'));
    await failsWith(connected({ nkeySeed: nkeys.createUser().getSeed() }), 'UNSUPPORTED', 'Ed25519');
  });
});
