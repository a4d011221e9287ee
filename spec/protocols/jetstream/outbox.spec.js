import { expect } from 'chai';
import fc from 'fast-check';
import { Outbox, SLAB_BYTES } from '../../../lib/protocols/jetstream/nats/outbox.js';

describe('the NATS outbox', () => {
  it('sends every byte once and in order, in frames of bounded size that stay unchanged', () => {
    const length = fc.oneof(fc.nat(300), fc.constantFrom(SLAB_BYTES - 1, SLAB_BYTES, 2 * SLAB_BYTES + 1));
    fc.assert(
      fc.property(fc.array(fc.tuple(length, fc.boolean())), (writes) => {
        const frames = [];
        const outbox = new Outbox((frame) => frames.push(frame));
        const written = writes.map(([size, flush], at) => {
          const bytes = Buffer.alloc(size + 2, `${at}abcdef`);
          outbox.write(bytes, 1, size + 1);
          if (flush) outbox.flush();
          return bytes.subarray(1, -1);
        });
        outbox.flush();
        expect(Buffer.concat(frames).equals(Buffer.concat(written))).to.equal(true);
        for (const frame of frames) expect(frame.length).to.be.within(1, SLAB_BYTES);
      }),
      { seed: 4222, numRuns: 40 },
    );
  });
});
