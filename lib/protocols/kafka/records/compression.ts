// Kafka's four kinds of compression, in the framings that Java's client and librdkafka write.
// A batch does not state its plain size, so only a limit bounds it.
import { Buffer } from 'node:buffer';
import { type Algorithm, Compressions, type CompressionType, Overflow } from '../../packing/compressions.js';
import { loadSnappy } from '../../packing/snappy.js';
import { loadZstd } from '../../packing/zstd.js';
import { compressFrame, decompressFrame } from './lz4-frame.js';

/** Indexed by the number in a batch's attributes. Kafka's form of `'Zlib'` is gzip. */
export const COMPRESSION_TYPES = [undefined, 'Zlib', 'Snappy', 'LZ4', 'Zstd'] as const;

const JAVA_SNAPPY_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const JAVA_SNAPPY_HEADER_BYTES = 16;

const ALGORITHMS: Record<CompressionType, () => Algorithm | Promise<Algorithm>> = {
  Zlib: loadGzip,
  Snappy: async () => withJavaFraming(await loadSnappy()),
  LZ4: () => ({ compress: compressFrame, decompress: decompressFrame }),
  Zstd: loadZstd,
};

export const compressions = new Compressions(async (type) => ALGORITHMS[type]());

function loadGzip(): Algorithm {
  const { gunzipSync, gzipSync } = process.getBuiltinModule('node:zlib');
  return {
    compress: (plain) => gzipSync(plain),
    decompress(compressed, limit) {
      try {
        return gunzipSync(compressed, { maxOutputLength: limit });
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE') throw error;
        throw new Overflow(`it holds more than ${limit} bytes`, { cause: error });
      }
    },
  };
}

/** Java writes `magic | 8 bytes of versions | (int32 size | block)...`, and librdkafka one raw block. Both read both. */
function withJavaFraming({ compress, decompress }: Algorithm): Algorithm {
  return {
    compress,
    decompress(bytes, limit) {
      if (!JAVA_SNAPPY_MAGIC.equals(bytes.subarray(0, JAVA_SNAPPY_MAGIC.length)))
        return decompress(bytes, limit);
      const stream = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
      const blocks: Uint8Array[] = [];
      let total = 0;
      for (let at = JAVA_SNAPPY_HEADER_BYTES; at < stream.length;) {
        const end = at + 4 + stream.readUInt32BE(at);
        if (end > stream.length) throw new RangeError('a block is cut short');
        const block = decompress(stream.subarray(at + 4, end), limit - total);
        blocks.push(block);
        total += block.length;
        at = end;
      }
      return Buffer.concat(blocks, total);
    },
  };
}
