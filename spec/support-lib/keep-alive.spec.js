import { expect } from 'chai';
import sinon from 'sinon';
import { platform } from '#platform';
import { KeepAlive } from '../../lib/support/keep-alive.js';

describe('KeepAlive', () => {
  let clock, turns, probes, giveUp, keepAlive;
  const takeTurn = () => turns.splice(0).forEach((callback) => callback());

  beforeEach(() => {
    clock = sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
    turns = [];
    probes = [];
    giveUp = sinon.spy();
    sinon.replace(platform, 'nextTurn', (callback) => turns.push(callback));
    keepAlive = new KeepAlive(1000, () => probes.push(clock.now), giveUp);
  });

  it('probes an interval after the peer was last heard, and not before', () => {
    for (let beat = 0; beat < 5; beat++) {
      clock.tick(700);
      keepAlive.heard();
    }
    clock.tick(1000);
    expect(probes).to.deep.equal([4500]);
  });

  it('gives up within another interval if the probe is not answered, and then holds no timer', () => {
    clock.tick(1800);
    takeTurn();
    sinon.assert.notCalled(giveUp);
    clock.tick(199);
    takeTurn();
    expect([probes, giveUp.callCount, clock.countTimers()]).to.deep.equal([[1000], 1, 0]);
  });

  it('goes on probing a peer that answers', () => {
    clock.tick(1010);
    keepAlive.heard();
    clock.tick(1000);
    takeTurn();
    expect([probes, giveUp.callCount]).to.deep.equal([[1000, 2010], 0]);
  });

  it('reads an answer that waited behind a blocked event loop before it judges', () => {
    clock.tick(2000);
    keepAlive.heard();
    takeTurn();
    clock.tick(1000);
    expect([probes, giveUp.callCount]).to.deep.equal([[1000, 3000], 0]);
  });

  it('probes, and does not give up, when its timer fires very late', () => {
    clock.jump(60_000);
    takeTurn();
    expect([probes.length, giveUp.callCount]).to.deep.equal([1, 0]);
  });

  for (const [when, elapsedMs] of Object.entries({
    'at first': 0,
    'after a probe': 1000,
    'at the verdict': 2000,
  })) {
    it(`does nothing more once stopped ${when}`, () => {
      clock.tick(elapsedMs);
      keepAlive.stop();
      takeTurn();
      expect([giveUp.callCount, clock.countTimers()]).to.deep.equal([0, 0]);
    });
  }
});
