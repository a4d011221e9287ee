import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import sinon from 'sinon';
import { platform } from '#platform';
import { WorkerPool } from '../../lib/scheduling/worker-pool.js';
import { MillraceError } from '../../lib/support/errors.js';
import { afterSpec } from '../support/cleanup.js';
import { failsWith, nextTurn, range, until } from '../support/waiting.js';

const obedient = new URL('./workers/obedient.js', import.meta.url);
const inline = (source) => new URL(`data:text/javascript,${encodeURIComponent(source)}`);
const sharedCell = () => new Int32Array(new SharedArrayBuffer(4));
const thrownBy = (promise) =>
  promise.then(
    () => expect.fail('expected a rejection'),
    (thrown) => thrown,
  );

function createPool(options) {
  const logger = { error: sinon.spy() };
  const pool = new WorkerPool({ module: obedient, size: 1, input: 'batch', logger, ...options });
  return Object.assign(pool, { logged: logger.error });
}

function openPool(options) {
  const pool = createPool(options);
  afterSpec(() => pool.terminate());
  return pool;
}

describe('WorkerPool', () => {
  describe('calls', () => {
    let pool;
    before(() => (pool = createPool({ size: 2 })).start());
    after(() => pool.terminate());

    it('run side by side on threads of their own', async () => {
      const cell = sharedCell();
      await Promise.all(range(2).map(() => pool.run(['meet', cell, 2])));
      const threads = await Promise.all(range(2).map(() => thrownBy(pool.run(['threadId']))));
      expect(new Set([0, ...threads]).size).to.equal(3);
    });

    it("end when the function's promise does", async () => {
      const cell = sharedCell();
      await pool.run(['signalLater', cell]);
      expect(cell[0]).to.equal(1);
    });

    it('are refused beyond the size', async () => {
      const running = range(2).map(() => pool.run(['nothing']));
      await failsWith(pool.run(['nothing']), 'INVALID_STATE');
      await Promise.all(running);
    });

    it("reject with the error's name, message, stack, fields and cause", async () => {
      const error = await thrownBy(pool.run(['throwRich']));
      expect(error)
        .to.be.an('error')
        .and.include({ name: 'QuotaError', message: 'over quota', code: 'E_QUOTA' });
      expect(error.stack).to.match(/throwRich.*obedient\.js/);
      expect(Object.keys(error)).to.have.members(['name', 'code', 'used', 'retry']);
      expect(error.used).to.deep.equal([1]);
      expect(error.cause).to.be.instanceOf(RangeError).and.include({ message: 'too many', code: 'E_RANGE' });
    });

    it('reject with whatever else was thrown', async () => {
      for (const value of [undefined, null, 0, 'text', { status: 503 }]) {
        expect(await thrownBy(pool.run(['throwValue', value]))).to.deep.equal(value);
      }
      expect(await thrownBy(pool.run(['throwFunction']))).to.include('function abs');
      expect((await thrownBy(pool.run(['throwCircular']))).cause.message).to.equal('again');
      expect(await thrownBy(pool.run(['throwAbort']))).to.include({ name: 'AbortError', code: 20 });
    });

    it('are not confused by a module that uses parentPort', async () => {
      expect((await thrownBy(pool.run(['chatter']))).message).to.equal('the real answer');
    });

    it('refuse an input that cannot be copied, and go on', async () => {
      for (let call = 0; call < 3; call++) {
        await failsWith(pool.run(['nothing', Math.abs]), 'INVALID_OPTION', 'structuredClone');
      }
      await pool.run(['nothing']);
    });
  });

  describe('a message', () => {
    const fields = {
      id: '7',
      topic: 'orders',
      key: undefined,
      properties: JSON.parse('{"__proto__":"kept"}'),
      publishTime: 1000,
      eventTime: 900,
      redeliveryCount: 2,
      attempt: 3,
    };
    let pool;
    const seenOnWorker = (data, value = data) => thrownBy(pool.run({ ...fields, data, value }));
    before(() => {
      pool = createPool({
        module: new URL('./workers/describe-message.js', import.meta.url),
        input: 'message',
      });
    });
    after(() => pool.terminate());

    it('arrives with its fields, text() and json(), and without the frame around its bytes', async () => {
      const frame = Buffer.alloc(100_000);
      const data = frame.subarray(500, 500 + frame.write('{"é":1}', 500));
      expect(await seenOnWorker(data)).to.deep.equal({
        fields,
        text: '{"é":1}',
        json: { é: 1 },
        isBuffer: true,
        bytesCopied: 8,
        value: 'the data itself',
      });
      expect(data.toString()).to.equal('{"é":1}');
    });

    it('keeps a value that a schema decoded', async () => {
      for (const data of [Buffer.from('1'), Uint8Array.of(0x31)]) {
        expect(await seenOnWorker(data, { total: 1 })).to.deep.include({
          isBuffer: true,
          value: { total: 1 },
        });
      }
    });

    it('throws a MillraceError from json()', async () => {
      const error = await seenOnWorker(Buffer.from('{'));
      expect(error).to.be.instanceOf(MillraceError).and.include({ code: 'DECODE_FAILED' });
    });
  });

  describe('starting', () => {
    const broken = {
      'is missing': [new URL('./workers/missing.js', import.meta.url), /workers\/missing\.js: Cannot find/],
      'throws as it loads': [inline('throw new Error("no config")'), /no config/],
      'has no default function': [inline('export default 1'), /default export must be a function/],
    };
    for (const [fault, [module, text]] of Object.entries(broken)) {
      it(`fails with the cause if the module ${fault}`, async () => {
        const pool = openPool({ module });
        const error = await failsWith(pool.start(), 'INVALID_OPTION', text);
        expect(error.cause).to.be.an('error');
        await failsWith(pool.run([]), 'CLOSED');
        sinon.assert.notCalled(pool.logged);
      });
    }

    it('fails the first call instead, if start was not called', async () => {
      const pool = openPool({ module: inline('process.exit(4)') });
      await failsWith(pool.run([]), 'INVALID_OPTION', /could not load .* exited with code 4/);
    });

    it('finds the default export of a module compiled to CommonJS', async () => {
      const pool = openPool({ module: inline('export default { default() { throw "found" } }') });
      expect(await thrownBy(pool.run([]))).to.equal('found');
    });

    it('is UNSUPPORTED where there are no threads', async () => {
      sinon.stub(platform, 'startThread').value(undefined);
      await failsWith(openPool().start(), 'UNSUPPORTED', 'ThreadPolicy.ioBound');
    });
  });

  describe('a thread that ends', () => {
    it('is replaced, after rejecting its call or, between calls, being logged', async () => {
      const pool = openPool();
      await failsWith(pool.run(['exit', 3]), 'INVALID_STATE', 'exited with code 3');
      const crash = await failsWith(pool.run(['crash']), 'INVALID_STATE', 'uncaught');
      expect(crash.cause.stack).to.include('obedient.js');
      sinon.assert.notCalled(pool.logged);

      await pool.run(['crashAfterwards']);
      await until(() => pool.logged.called);
      expect(pool.logged.firstCall.args[1].cause.message).to.equal('uncaught');
      await pool.run(['nothing']);
    });

    /** Threads that crash in every call while `crashing` is set. */
    function fakeThreads() {
      const fake = {
        crashing: true,
        ends: [],
        clock: sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }),
      };
      sinon.replace(platform, 'startThread', (_request, onEnd) => {
        fake.ends.push(onEnd);
        const call = async () => {
          await undefined;
          if (!fake.crashing) return;
          onEnd();
          throw new Error('crashed');
        };
        return { loaded: Promise.resolve(), call, terminate: async () => undefined };
      });
      return fake;
    }

    it('is not replaced until a call needs it', async () => {
      const { ends, clock } = fakeThreads();
      await openPool().start();
      ends[0](new Error('crashed'));
      await clock.tickAsync(60_000);
      expect(ends).to.have.length(1);
    });

    it('is replaced ever more slowly, until a call comes back', async () => {
      const fake = fakeThreads();
      const pool = openPool();
      const waitOfOneCall = async () => {
        const before = fake.clock.now;
        await Promise.allSettled([pool.run([]), fake.clock.runAllAsync()]);
        return fake.clock.now - before;
      };
      const waits = [];
      for (const call of range(14)) {
        fake.crashing = call !== 11;
        waits.push(await waitOfOneCall());
      }
      expect(waits).to.deep.equal([0, 0, 10, 20, 40, 80, 160, 320, 640, 1000, 1000, 1000, 0, 0]);
    });

    it('is not replaced after terminate, which ends the wait for it', async () => {
      const { ends, clock } = fakeThreads();
      const pool = openPool();
      await thrownBy(pool.run([]));
      await thrownBy(pool.run([]));
      const waiting = failsWith(pool.run([]), 'CLOSED');
      await nextTurn();
      await Promise.all([pool.terminate(), waiting]);
      await failsWith(pool.run([]), 'CLOSED');
      expect([ends.length, clock.countTimers()]).to.deep.equal([2, 0]);
    });
  });

  describe('terminating', () => {
    it('stops a call that never ends, and refuses later ones', async () => {
      const pool = openPool();
      const cell = sharedCell();
      const running = failsWith(pool.run(['spin', cell]), 'CLOSED');
      await until(() => Atomics.load(cell, 0));
      expect(pool.terminate()).to.equal(pool.terminate());
      await Promise.all([pool.terminate(), running]);
      await failsWith(pool.run(['nothing']), 'CLOSED');
      sinon.assert.notCalled(pool.logged);
    });

    it('cancels a start that is under way', async () => {
      const pool = openPool({ size: 2 });
      await Promise.all([failsWith(pool.start(), 'CLOSED'), pool.terminate()]);
    });

    it('does not wait for a thread that is stuck in native code', async () => {
      const folder = mkdtempSync(join(tmpdir(), 'millrace-'));
      const [started, release] = [join(folder, 'started'), join(folder, 'release')];
      afterSpec(async () => {
        writeFileSync(release, '');
        await until(() => !existsSync(started));
        rmSync(folder, { recursive: true });
      });
      const pool = openPool();
      const running = failsWith(pool.run(['block', started, release]), 'CLOSED');
      await until(() => existsSync(started));
      await Promise.all([pool.terminate(), running]);
      expect(existsSync(started), 'still blocked').to.equal(true);
    });
  });

  describe('in a process started with -e and --input-type', () => {
    async function runScript(body) {
      const script = `
        import { WorkerPool } from '${new URL('../../lib/scheduling/worker-pool.js', import.meta.url)}';
        const pool = new WorkerPool({ module: new URL('${obedient}'), size: 1, input: 'batch', logger: console });
        ${body}`;
      const flags = [...process.execArgv, '--input-type=module', '-e', script];
      return (await promisify(execFile)(process.execPath, flags, { timeout: 15_000 })).stdout;
    }

    it('stays alive for a call, and not for an idle thread', async () => {
      const output = await runScript(`
        await pool.start();
        await pool.run(['signalLater', new Int32Array(new SharedArrayBuffer(4))]);
        console.log('done');`);
      expect(output).to.equal('done\n');
    });

    it('loses nothing that a thread logged before terminate', async () => {
      const output = await runScript(`await pool.run(['print', 50]); await pool.terminate();`);
      expect(output.trim().split('\n')).to.deep.equal(range(50).map((line) => `line ${line}`));
    });
  });
});
