import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { clientSettings } from '../../lib/client-options.js';
import { MillraceError } from '../../lib/index.js';
import { ConnectionPool } from '../../lib/transport/pool.js';
import { Reconnector } from '../../lib/transport/reconnector.js';
import { afterSpec } from '../support/cleanup.js';
import { startProxy } from '../support/proxy.js';
import { failsWith, range, until } from '../support/waiting.js';

describe('the connection pool', () => {
  let proxies, pool;

  beforeEach(async () => {
    const server = createServer((socket) =>
      socket
        .on('error', () => undefined)
        .resume()
        .write('hello'),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    afterSpec(() => server.close());
    proxies = await Promise.all(range(2).map(() => startProxy(`nats://127.0.0.1:${server.address().port}`)));
    poolOf(proxies[0].url);
  });

  function poolOf(url) {
    pool = new ConnectionPool(
      clientSettings({ url, reconnect: { minDelayMs: 20, maxDelayMs: 80 } }).transport,
    );
  }

  /** A connection is open once the server has said something. */
  const greeted = (link) => new Promise((resolve) => link.dial({ frame: () => resolve(link), probe() {} }));

  function user(use = () => undefined) {
    const reconnector = new Reconnector(
      pool,
      async (link) => {
        const shared = await link.share(link.url.host, greeted);
        await use(shared, link);
        return shared.connection;
      },
      { warning() {} },
    );
    afterSpec(() => reconnector.close());
    return reconnector;
  }

  async function users(count) {
    const all = range(count).map(() => user());
    await Promise.all(all.map((each) => each.open()));
    return all;
  }

  it('dials once for all who wait, and closes with the last of them', async () => {
    const [last, ...others] = await users(50);
    await Promise.all(others.map((each) => each.close(1000)));
    expect([proxies[0].dials, last.session.failure]).to.deep.equal([1, undefined]);
    await last.close(1000);
    await until(() => proxies[0].open === 0);
  });

  it("reopens one user's link on the same connection and server, and disturbs no other", async () => {
    poolOf(proxies.map(({ url }) => url));
    const [faulty, other] = await users(2);
    const { session } = other;
    faulty.drop(new MillraceError('PROTOCOL_ERROR', 'its own fault'));
    await faulty.whenUp();
    expect([faulty.session, other.session]).to.have.ordered.members([session, session]);
    expect(proxies.map(({ dials }) => dials)).to.deep.equal([1, 0]);
  });

  it('backs off for all users together while the server is away', async () => {
    const all = await users(200);
    let attempts = 0;
    const witness = new Reconnector(pool, (link) => (attempts++, link.share(link.url.host, greeted)), {
      warning() {},
    });
    afterSpec(() => witness.close());
    await witness.open();
    proxies[0].mode = 'refuse';
    proxies[0].cut();
    await until(() => attempts === 6);
    proxies[0].mode = 'pass';
    await Promise.all(all.map((each) => each.whenUp()));
    // Were each on its own, there would be a thousand.
    expect(proxies[0].dials).to.be.below(50);
    expect(proxies[0].open).to.equal(1);
  });

  it('moves all users to a discovered server when theirs is lost', async () => {
    const all = await users(5);
    all[0].session.discovered([new URL(proxies[1].url)]);
    proxies[0].mode = 'refuse';
    proxies[0].cut();
    await until(() => all.every(({ session }) => session?.url.href === proxies[1].url));
    expect(proxies[1].dials).to.equal(1);
  });

  it('gives up a lost server although a connection that was found through it lives on', async () => {
    poolOf(proxies.map(({ url }) => url));
    const [{ session }] = await users(1);
    const elsewhere = (link) =>
      new Promise((resolve) => link.dial({ frame: resolve, probe() {} }, { url: new URL(proxies[1].url) }));
    const sentOn = new Reconnector(pool, (link) => link.share('elsewhere', elsewhere), { warning() {} });
    afterSpec(() => sentOn.close());
    await sentOn.open();
    expect(session.url.href).to.equal(proxies[0].url);
    proxies[0].mode = 'refuse';
    proxies[0].cut();
    await until(() => proxies[1].open === 2);
  });

  it('closes a connection that was only borrowed, and leaves the borrower up', async () => {
    const borrower = user((shared) => shared.release());
    await borrower.open();
    await until(() => proxies[0].open === 0);
    expect(borrower.session).not.to.equal(undefined);
  });

  it('gives up a dial that nobody waits for any more', async () => {
    proxies[0].mode = 'hang';
    const impatient = user();
    const opening = failsWith(impatient.open(), 'CLOSED');
    await until(() => proxies[0].open === 1);
    await Promise.all([impatient.close(1000), opening]);
    await until(() => proxies[0].open === 0);
  });
});
