import { expect } from 'chai';
import {
  boostHash,
  cppStringHash,
  javaStringHash,
  murmur3Hash,
} from '../../../lib/protocols/pulsar/hashing.js';

describe("the hashes of Pulsar's keys", () => {
  for (const [hash, ofAscii, ofAccent] of [
    [javaStringHash, 478832884, 233],
    [cppStringHash, 478832884, 2147481670],
    [murmur3Hash, 1785094598, 269551495],
    [boostHash, 446388510, 348017353],
  ]) {
    it(`${hash.name} agrees with the official client, in ASCII and outside it`, () => {
      expect([hash('order-12345'), hash('é')]).to.deep.equal([ofAscii, ofAccent]);
    });

    it(`${hash.name} gives 31 bits for a key of any length`, () => {
      for (let length = 0; length < 40; length++) {
        expect(hash('😀z'.repeat(length))).to.be.within(0, 2 ** 31 - 1);
      }
    });
  }
});
