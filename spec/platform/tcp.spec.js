import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { afterSpec } from '../support/cleanup.js';
import { runProgram } from '../support/programs.js';

describe('A TCP stream', () => {
  it('never overwrites what it has read, even after an uncaught exception', async () => {
    const echo = createServer((socket) => socket.pipe(socket)).listen(0, '127.0.0.1');
    afterSpec(() => echo.close());
    await once(echo, 'listening');
    const program = new URL('fixtures/survives-a-throw.js', import.meta.url);
    const { lines } = await runProgram(program, `nats://127.0.0.1:${echo.address().port}`);
    expect(lines).to.deep.equal(['first second third']);
  });
});
