// Pulsar's four kinds of compression.
// - A library is loaded when its kind is first used. From then on every call is synchronous.
// - Decompressing allocates no more than the stated size, and gives exactly that many bytes or an error.
import { constants, deflateSync, inflateSync } from 'node:zlib';
import { platform } from '#platform';
import { MillraceError, wrapError } from '../../../../support/errors.js';
import { limitExceeded, MAX_FRAME_BYTES } from '../../../../support/limits.js';
import { compressBlock, decompressBlock } from './lz4.js';

/** Indexed by the number that an entry's metadata has for it. */
export const COMPRESSION_TYPES = [undefined, 'LZ4', 'Zlib', 'Zstd', 'Snappy'] as const;
export type CompressionType = NonNullable<(typeof COMPRESSION_TYPES)[number]>;

/** The most that a payload may hold once it is joined and decompressed. */
export const MAX_PAYLOAD_BYTES = MAX_FRAME_BYTES;

export interface Compression {
  compress(plain: Uint8Array): Uint8Array;
  /** Throws LIMIT_EXCEEDED if `size` is over `limit`, and DECODE_FAILED unless the bytes hold exactly `size`. */
  decompress(compressed: Uint8Array, size: number, limit?: number): Uint8Array;
}

/** Its `decompress` may give fewer bytes than `size`, but allocates no more. */
interface Algorithm {
  readonly compress: (plain: Uint8Array) => Uint8Array;
  readonly decompress: (compressed: Uint8Array, size: number) => Uint8Array;
}

const ALGORITHMS: Record<CompressionType, () => Algorithm | Promise<Algorithm>> = {
  LZ4: () => ({ compress: compressBlock, decompress: decompressBlock }),
  Zlib: () => ({
    compress: (plain) => deflateSync(plain),
    // Java ends its streams on a sync flush, with no trailer.
    decompress: (compressed, size) =>
      inflateSync(compressed, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: Math.max(size, 1) }),
  }),
  async Zstd() {
    const zstd = await import('@bokuweb/zstd-wasm');
    await zstd.init();
    return {
      compress: (plain) => zstd.compress(plain),
      decompress(compressed, size) {
        // The library allocates whatever the frame's own header asks for.
        checkHeader(zstdContentSize(compressed) ?? size, size);
        return zstd.decompress(compressed, { defaultHeapSize: size });
      },
    };
  },
  async Snappy() {
    const snappy = await import('hysnappy');
    const uncompress = snappy.snappyUncompressor();
    return {
      compress: snappy.snappyCompressor(),
      decompress(compressed, size) {
        // The library cuts or pads its output to the size that it is given.
        checkHeader(snappyContentSize(compressed), size);
        return uncompress(compressed, size);
      },
    };
  },
};

const loading = new Map<CompressionType, Promise<Compression>>();
const loaded = new Map<CompressionType, Compression>();

/** Undefined until `loadCompression` has resolved for this type. */
export function loadedCompression(type: CompressionType): Compression | undefined {
  return loaded.get(type);
}

/** Rejects with UNSUPPORTED if the library does not load, as when a bundler has left it out. */
export function loadCompression(type: CompressionType): Promise<Compression> {
  const compression = loading.get(type) ?? load(type);
  loading.set(type, compression);
  return compression;
}

async function load(type: CompressionType): Promise<Compression> {
  try {
    const compression = guarded(type, await ALGORITHMS[type]());
    loaded.set(type, compression);
    return compression;
  } catch (error) {
    const advice = 'In a bundle, leave @bokuweb/zstd-wasm and hysnappy external';
    throw wrapError('UNSUPPORTED', `The library for ${type} did not load. ${advice}`, error);
  }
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

function checkHeader(inHeader: number, size: number): void {
  if (inHeader !== size) throw new RangeError(`its header gives ${inHeader} bytes, not ${size}`);
}

const ZSTD_MAGIC = 0xfd2fb528;

/** `u32le magic | descriptor | window, unless in one segment | dictionary id | content size`. The size is optional. */
function zstdContentSize(frame: Uint8Array): number | undefined {
  const header = new DataView(frame.buffer, frame.byteOffset, frame.length);
  if (header.getUint32(0, true) !== ZSTD_MAGIC) throw new RangeError('it is no frame');
  const descriptor = header.getUint8(4);
  if (descriptor & 0x0b) throw new RangeError('it needs a dictionary or a later format');
  const isOneSegment = (descriptor & 0x20) !== 0;
  const at = isOneSegment ? 5 : 6;
  switch (descriptor >> 6) {
    case 0:
      return isOneSegment ? header.getUint8(at) : undefined;
    case 1:
      return header.getUint16(at, true) + 256;
    case 2:
      return header.getUint32(at, true);
    default:
      return Number(header.getBigUint64(at, true));
  }
}

/** A block starts with its size, as a varint. */
function snappyContentSize(block: Uint8Array): number {
  let size = 0;
  for (const [at, byte] of block.subarray(0, 5).entries()) {
    size += (byte & 0x7f) * 128 ** at;
    if (byte < 0x80) return size;
  }
  throw new RangeError('it has no header');
}
