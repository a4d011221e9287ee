// Child processes that answer calls. A child ends when its parent lets go, even by being killed.
import { fork } from 'node:child_process';
import { once } from 'node:events';

/** The parent's side. A call rejects if the child throws, ends or takes longer than `timeoutMs`. */
export function startChild(module, { execArgv = [], env, timeoutMs = 120_000 } = {}) {
  // A child's output goes to standard error, which leaves standard output to the report.
  const child = fork(module, { execArgv, env: { ...process.env, ...env }, stdio: ['ignore', 2, 2, 'ipc'] });
  const exited = once(child, 'exit');
  const pending = new Map();
  let lastCall = 0;

  child.on('message', (answer) => pending.get(answer.id)?.(answer));
  void exited.then(([code, signal]) => {
    for (const settle of pending.values()) settle({ error: `The process ended with ${signal ?? code}` });
  });

  return {
    call: (method, ...args) =>
      new Promise((resolve, reject) => {
        const id = ++lastCall;
        const settle = ({ result, error }) => {
          clearTimeout(timer);
          pending.delete(id);
          if (error === undefined) resolve(result);
          else reject(new Error(error));
        };
        const timer = setTimeout(settle, timeoutMs, { error: `No answer to '${method}' in ${timeoutMs} ms` });
        pending.set(id, settle);
        child.send({ id, method, args }, (error) => error && settle({ error: error.message }));
      }),
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}

/** Lends `use` a new child. */
export async function withChild(module, use, options) {
  const child = startChild(module, options);
  try {
    return await use(child);
  } finally {
    await child.stop();
  }
}

/** The child's side. */
export function answerCalls(methods) {
  process.on('disconnect', () => process.exit());
  process.on('message', async ({ id, method, args }) => {
    try {
      process.send({ id, result: await methods[method](...args) });
    } catch (error) {
      process.send({ id, error: error.stack ?? String(error) });
    }
  });
}
