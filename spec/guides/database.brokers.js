import { expect } from 'chai';
import { startPostgres } from '../examples/postgres.js';
import { afterSpec } from '../support/cleanup.js';
import { embeddedStage } from '../support/embedded.js';
import { range } from '../support/waiting.js';
import { startGuide } from './start-guide.js';

describe('the program in the guide to a database', () => {
  it('applies each order once, however often it is sent', async () => {
    const [stage, database] = await Promise.all([embeddedStage(), startPostgres()]);
    afterSpec(() => database.stop());
    const orders = range(300).map((id) =>
      JSON.stringify({ id: `o-${id}`, customer: `c-${id % 2}`, total: 2 }),
    );
    await stage.publish([orders[0], ...orders, ...orders]);
    const worker = startGuide('guides/database.md', {
      BROKER_URL: stage.broker.url,
      DATABASE_URL: database.url,
    });
    await worker.printed('ready');
    await stage.backlogReaches(0, 'billing');
    worker.kill('SIGTERM');
    await worker.lines();
    expect(await database.rows('select * from totals order by customer')).to.deep.equal([
      { customer: 'c-0', total: '300' },
      { customer: 'c-1', total: '300' },
    ]);
  });
});
