import { expect } from 'chai';
import { Schema } from '../../lib/index.js';
import { millrace } from '../cli/rig.js';
import { tcpHarnesses } from '../operations/harnesses.js';
import { afterSpec } from '../support/cleanup.js';
import { openStage } from '../support/stage.js';
import { range, until } from '../support/waiting.js';
import { startPostgres } from './postgres.js';
import { startExampleWith } from './start-example.js';

const COUNT = 100_000;
const ACCOUNTS = 200;
/** Their account does not exist yet. None lies near the kill, after which a dead letter may be stored twice. */
const BAD = [0, 1, 777, 5000, 5499, 59_990, 60_010, 80_000, 80_001, COUNT - 1];
const [KILL_AT, CRASH_AT] = [30_000, 60_000];

const payment = (id) => ({
  id: String(id),
  account: BAD.includes(id) ? 'new' : `a${id % ACCOUNTS}`,
  cents: id,
});
const eventually = (condition) => until(condition, { timeoutMs: 240_000, everyMs: 200 });

describe('the PostgreSQL loader', function () {
  this.timeout(600_000);
  let database;
  before(async () => (database = await startPostgres()));
  after(() => database?.stop());

  const count = async (from) => Number((await database.rows(`SELECT count(*) FROM ${from}`))[0].count);

  /** An insert of this payment that is never committed, so that the loader's has to wait in mid-statement. */
  async function blockAt(id) {
    const connection = await database.connect();
    await connection.query('BEGIN');
    await connection.query("INSERT INTO payments (id, account, cents) VALUES ($1, 'a0', 0)", [id]);
    const [{ pid }] = (await connection.query('SELECT pg_backend_pid() AS pid')).rows;
    return {
      reached: () => eventually(() => count(`pg_stat_activity WHERE ${pid} = ANY (pg_blocking_pids(pid))`)),
      lift: () => connection.end(),
    };
  }

  for (const harness of tcpHarnesses()) {
    it(`loads 100,000 rows from ${harness.name} in key order through a kill -9 and a database crash, all but ten bad ones, which a redrive brings in`, async () => {
      await harness.start();
      afterSpec(() => harness.stop());
      const stage = openStage(harness);
      const { topic, client } = stage;
      const dlq = `${topic}-loader-DLQ`;
      const producer = await client.createProducer({ topic, schema: Schema.json() });
      await stage.producer(dlq);
      await database.rows('DROP TABLE IF EXISTS payments, accounts');
      const startLoader = async () => {
        const run = startExampleWith(
          { BROKER_URL: harness.url, DATABASE_URL: database.url, TOPIC: topic },
          'postgres-loader.ts',
        );
        afterSpec(() => run.kill());
        await run.printed('loading');
        return run;
      };
      const printed = async (...argv) => {
        const { code, out, err } = await millrace([...argv, '--url', harness.url]);
        expect({ code, err }).to.deep.equal({ code: 0, err: '' });
        return out;
      };

      const first = await startLoader();
      await database.rows(
        `INSERT INTO accounts SELECT 'a' || n FROM generate_series(0, ${ACCOUNTS - 1}) AS n`,
      );
      const [killPoint, crashPoint] = [await blockAt(KILL_AT), await blockAt(CRASH_AT)];
      for (let start = 0; start < COUNT; start += 5000) {
        const payments = range(5000).map((at) => payment(start + at));
        await Promise.all(payments.map((each) => producer.send(each, { key: each.account })));
      }

      // The dead loader's statement goes on to commit, though its messages are never acked.
      await killPoint.reached();
      first.kill('SIGKILL');
      await first.ended;
      await killPoint.lift();
      const second = await startLoader();

      await crashPoint.reached();
      await database.crash();
      await second.printed('circuit open');
      await database.restart();
      await eventually(async () => (await stage.backlog('loader')) === 0);

      const loaded = await database.rows('SELECT account, cents::int AS id FROM payments ORDER BY position');
      expect(loaded.length).to.equal(COUNT - BAD.length);
      const last = new Map();
      const overtaken = loaded.filter(({ account, id }) => id < last.get(account) || !last.set(account, id));
      expect(overtaken.slice(0, 10)).to.deep.equal([]);
      const letters = (await printed('consume', dlq, '--until-end')).trim().split('\n');
      expect(letters.map((line) => JSON.parse(line))).to.deep.equal(BAD.map(payment));

      await database.rows("INSERT INTO accounts VALUES ('new')");
      expect(await printed('redrive', dlq)).to.equal('Moved 10 messages and skipped 0\n');
      await eventually(async () => (await count('payments')) === COUNT);
      second.kill('SIGTERM');
      const { code, stderr } = await second.ended;
      expect(code, stderr).to.equal(0);
      expect(
        JSON.parse(await printed('stats', topic, '--subscription', 'loader', '--json')).backlog,
      ).to.equal(0);
    });
  }
});
