// Does what its input says. A spec reads results from what it throws, or from shared memory.
import { execFileSync } from 'node:child_process';
import { parentPort, threadId } from 'node:worker_threads';

class QuotaError extends Error {
  name = 'QuotaError';
}

const never = () => new Promise(() => undefined);

function signal(cell) {
  Atomics.add(cell, 0, 1);
  Atomics.notify(cell, 0);
}

const orders = {
  nothing() {},
  threadId() {
    throw threadId;
  },
  /** Returns once `parties` calls are here at the same time. */
  meet(cell, parties) {
    signal(cell);
    for (let here; (here = Atomics.load(cell, 0)) < parties;) Atomics.wait(cell, 0, here);
  },
  async signalLater(cell) {
    await new Promise((resolve) => setTimeout(resolve, 5));
    signal(cell);
  },
  throwValue(value) {
    throw value;
  },
  throwFunction() {
    throw Math.abs;
  },
  throwRich() {
    const cause = Object.assign(new RangeError('too many'), { code: 'E_RANGE' });
    throw Object.assign(new QuotaError('over quota', { cause }), { code: 'E_QUOTA', used: [1], retry() {} });
  },
  throwCircular() {
    const error = new Error('again');
    throw Object.assign(error, { cause: error });
  },
  throwAbort: () => AbortSignal.abort().throwIfAborted(),
  chatter() {
    parentPort.postMessage('not an answer');
    throw new Error('the real answer');
  },
  exit: (code) => process.exit(code),
  crash() {
    setImmediate(() => orders.throwValue(new Error('uncaught')));
    return never();
  },
  crashAfterwards: () => void orders.crash(),
  spin(cell) {
    signal(cell);
    for (;;);
  },
  /** Stays in native code, with the file `started` in place, until the file `release` appears. */
  block(started, release) {
    const script = `
      const [, started, release] = process.argv;
      fs.writeFileSync(started, '');
      process.on('exit', () => fs.rmSync(started));
      setInterval(() => fs.existsSync(release) && process.exit(), 5);
      setTimeout(() => process.exit(), 10_000);`;
    execFileSync(process.execPath, ['-e', script, started, release]);
  },
  print(lines) {
    for (let line = 0; line < lines; line++) console.log(`line ${line}`);
  },
};

export default ([order, ...details]) => orders[order](...details);
