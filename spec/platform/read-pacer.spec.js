import { expect } from 'chai';
import sinon from 'sinon';
import { ReadPacer } from '../../lib/platform/node-read-pacer.js';
import { range, until } from '../support/waiting.js';

describe('pacing reads', () => {
  let now, socket, pacer;
  beforeEach(() => {
    now = 0;
    socket = { pause: sinon.spy(), resume: sinon.spy() };
    pacer = new ReadPacer(socket, () => now);
  });
  const readEvery = (ms, bytes, between) =>
    range(40).forEach(() => {
      now += ms;
      pacer.read(bytes);
      between?.();
    });

  it('rests a socket that many small reads wake, and resumes it, under fake timers too', async () => {
    sinon.useFakeTimers({ toFake: ['setTimeout'] });
    readEvery(0.1, 200);
    expect([socket.pause.callCount, socket.resume.callCount]).to.deep.equal([1, 0]);
    await until(() => socket.resume.calledOnce);
  });

  it('never delays a slower stream, large reads, or requests and their answers', () => {
    readEvery(0.5, 200);
    readEvery(0.1, 65_536);
    readEvery(0.1, 200, () => pacer.sent());
    sinon.assert.notCalled(socket.pause);
  });
});
