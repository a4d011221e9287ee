// Pulsar's four kinds of compression.
// Decompressing allocates no more than the stated size, and gives exactly that many bytes or an error.
import { platform } from '#platform';
import { MillraceError, wrapError } from '../../../../support/errors.js';
import { limitExceeded, MAX_FRAME_BYTES } from '../../../../support/limits.js';
import { type Algorithm, Compressions, type CompressionType } from '../../../packing/compressions.js';
import { compressBlock, decompressBlock } from '../../../packing/lz4.js';
import { loadSnappy } from '../../../packing/snappy.js';
import { loadZstd } from '../../../packing/zstd.js';

/** Indexed by the number that an entry's metadata has for it. */
export const COMPRESSION_TYPES = [undefined, 'LZ4', 'Zlib', 'Zstd', 'Snappy'] as const;

/** The most that a payload may hold once it is joined and decompressed. */
export const MAX_PAYLOAD_BYTES = MAX_FRAME_BYTES;

export interface Compression {
  compress(plain: Uint8Array): Uint8Array;
  /** Throws LIMIT_EXCEEDED if `size` is over `limit`, and DECODE_FAILED unless the bytes hold exactly `size`. */
  decompress(compressed: Uint8Array, size: number, limit?: number): Uint8Array;
}

const ALGORITHMS: Record<CompressionType, () => Algorithm | Promise<Algorithm>> = {
  LZ4: () => ({
    compress: compressBlock,
    decompress: (block, size) => decompressBlock(block, platform.allocate(size)),
  }),
  Zlib: loadZlib,
  Zstd: loadZstd,
  Snappy: loadSnappy,
};

export const { load: loadCompression, loaded: loadedCompression } = new Compressions(async (type) =>
  guarded(type, await ALGORITHMS[type]()),
);

function loadZlib(): Algorithm {
  const { constants, deflateSync, inflateSync } = process.getBuiltinModule('node:zlib');
  return {
    compress: (plain) => deflateSync(plain),
    // Java ends its streams on a sync flush, with no trailer.
    decompress: (compressed, size) =>
      inflateSync(compressed, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: Math.max(size, 1) }),
  };
}

function guarded(type: CompressionType, { compress, decompress }: Algorithm): Compression {
  const context = `The payload is not valid ${type}`;
  return {
    compress,
    decompress(compressed, size, limit = MAX_PAYLOAD_BYTES) {
      if (size > limit) throw limitExceeded("The payload's uncompressed size", size, limit);
      if (size === 0 && compressed.length === 0) return platform.allocate(0);
      let plain: Uint8Array;
      try {
        plain = decompress(compressed, size);
      } catch (error) {
        throw wrapError('DECODE_FAILED', context, error);
      }
      if (plain.length === size) return platform.view(plain.buffer, plain.byteOffset, size);
      throw new MillraceError('DECODE_FAILED', `${context}: it holds ${plain.length} bytes, not ${size}`);
    },
  };
}
