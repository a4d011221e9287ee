import { expect } from 'chai';
import sinon from 'sinon';
import { platform } from '#platform';
import { TimeSlice } from '../../lib/scheduling/time-slice.js';

describe('TimeSlice', () => {
  let now, readings, turns, renewed, slice;

  beforeEach(() => {
    now = 1000;
    readings = 0;
    turns = [];
    sinon.replace(platform, 'workClock', () => (readings++, now));
    sinon.replace(platform, 'nextTurn', (callback) => turns.push(callback));
    renewed = sinon.spy();
    slice = new TimeSlice(renewed);
  });

  /** Takes steps of `stepMs` until refused, or until `most`, and counts them. */
  function takeSteps(stepMs, most = 1e6) {
    let steps = 0;
    for (; steps < most && slice.allowsStep(); steps++) now += stepMs;
    return steps;
  }

  it('allows 4 ms of steps', () => {
    expect(takeSteps(1)).to.equal(4);
  });

  it('allows one step, however long it takes', () => {
    expect(takeSteps(500)).to.equal(1);
  });

  it('stays spent until the event loop has had a turn, then says so and starts afresh', () => {
    takeSteps(1);
    expect([takeSteps(1), turns.length, renewed.callCount]).to.deep.equal([0, 1, 0]);
    turns.pop()();
    expect(renewed.callCount).to.equal(1);
    expect(takeSteps(1)).to.equal(4);
  });

  it('asks for no turn while there is no work, and does not count the idle time', () => {
    takeSteps(1, 1);
    turns.pop()();
    now += 60_000;
    expect(turns).to.deep.equal([]);
    expect(takeSteps(1)).to.equal(4);
  });

  it('reads the clock seldom while steps are quick', () => {
    const steps = takeSteps(0.001);
    expect(steps).to.be.within(3999, 4016);
    expect(readings).to.be.below(steps / 10);
  });

  it('notices within 16 steps that steps have become slow', () => {
    takeSteps(0.0001, 1000);
    expect(takeSteps(10)).to.be.at.most(16);
  });

  it('gives the time of its last reading without another', () => {
    takeSteps(1, 3);
    expect([slice.recentTime, readings]).to.deep.equal([1002, 3]);
  });
});
