import { encodeFrame } from '../protocols/native/frames/codec.js';
import * as column from '../protocols/native/frames/columns.js';
import { MAX_BATCH_BYTES } from '../protocols/native/frames/limits.js';
import type { StoredMessage } from './stored-message.js';
import type { History } from './subscription.js';

/** The tag of an array, to which its length is added. */
const ARRAY_TAG = 0x90;
/** An array of four, the string "deliver", and the tag of a 16-bit row count. */
const PREFIX = Buffer.from('\x94\xa7deliver\xcd', 'latin1');
const NO_TRAILER = new Uint8Array();
const BINARY_TAG = 0xc6;
const BINARY_HEADER_BYTES = 5;
const MAX_UINT32 = 2 ** 32 - 1;

/** Gathers a `deliver` frame. It writes the MessagePack itself, so that each message is copied only once. */
export class DeliveryFrame {
  readonly #messages: StoredMessage[] = [];
  readonly #topics: number[] = [];
  readonly #histories: (Readonly<History> | undefined)[] = [];
  #blobBytes = 0;
  #orderingKeyBytes: number | undefined;

  get isEmpty(): boolean {
    return this.#messages.length === 0;
  }

  /** Counting the rows keeps their number well under MAX_BATCH_MESSAGES. */
  hasRoomFor(message: StoredMessage): boolean {
    const tableBytes = (this.#messages.length + 1) * column.ROW_BYTES;
    const keyBytes = (this.#orderingKeyBytes ?? 0) + (message.extras?.orderingKey?.length ?? 0);
    return this.isEmpty || tableBytes + this.#blobBytes + message.bytes.length + keyBytes <= MAX_BATCH_BYTES;
  }

  add(message: StoredMessage, topicIndex: number, history: Readonly<History> | undefined): void {
    this.#messages.push(message);
    this.#topics.push(topicIndex);
    this.#histories.push(history);
    this.#blobBytes += message.bytes.length;
    const orderingKey = message.extras?.orderingKey;
    if (orderingKey) this.#orderingKeyBytes = (this.#orderingKeyBytes ?? 0) + orderingKey.length;
  }

  /** Gives the frame, and starts an empty one. */
  finish(dueUntil: number | undefined): Uint8Array {
    const trailer = this.#trailer(dueUntil);
    const rows = this.#messages.length;
    const tableBytes = rows * column.ROW_BYTES;
    const frame = Buffer.allocUnsafe(
      PREFIX.length + 2 + 2 * BINARY_HEADER_BYTES + tableBytes + this.#blobBytes + trailer.length,
    );
    const startBinary = (at: number, length: number): number =>
      frame.writeUInt32BE(length, frame.writeUInt8(BINARY_TAG, at));

    const tableStart = startBinary(frame.writeUInt16BE(rows, PREFIX.copy(frame)), tableBytes);
    this.#writeTable(new DataView(frame.buffer, frame.byteOffset + tableStart, tableBytes));
    let at = startBinary(tableStart + tableBytes, this.#blobBytes);
    for (const { bytes } of this.#messages) {
      frame.set(bytes, at);
      at += bytes.length;
    }
    frame.set(trailer, at);
    if (trailer.length > 0) frame[0] = ARRAY_TAG + 6;
    this.#orderingKeyBytes = undefined;
    this.#messages.length = this.#topics.length = this.#histories.length = this.#blobBytes = 0;
    return frame;
  }

  /** The last two fields, which most frames do without. */
  #trailer(dueUntil: number | undefined): Uint8Array {
    const orderingKeys =
      this.#orderingKeyBytes === undefined
        ? undefined
        : this.#messages.map(({ extras }) => extras?.orderingKey);
    return orderingKeys || dueUntil !== undefined
      ? encodeFrame([orderingKeys, dueUntil]).subarray(1)
      : NO_TRAILER;
  }

  #writeTable(table: DataView): void {
    const rows = this.#messages.length;
    this.#messages.forEach(
      ({ sequence, publishTime, eventTime, keySize, payloadSize, bytes, extras }, row) => {
        const history = this.#histories[row];
        const redeliveries = Math.min(history?.redeliveries ?? 0, MAX_UINT32);
        const flags =
          (keySize === undefined ? 0 : column.HAS_KEY) |
          (extras?.isTombstone ? column.IS_TOMBSTONE : 0) |
          (history?.followsLostConnection ? column.FOLLOWS_LOST_CONNECTION : 0);
        table.setFloat64(column.SEQUENCE * rows + 8 * row, sequence, true);
        table.setFloat64(column.PUBLISH_TIME * rows + 8 * row, publishTime, true);
        table.setFloat64(column.EVENT_TIME * rows + 8 * row, eventTime ?? NaN, true);
        table.setUint32(column.KEY_SIZE * rows + 4 * row, keySize ?? 0, true);
        table.setUint32(
          column.PROPERTIES_SIZE * rows + 4 * row,
          bytes.length - payloadSize - (keySize ?? 0),
          true,
        );
        table.setUint32(column.PAYLOAD_SIZE * rows + 4 * row, payloadSize, true);
        table.setUint32(column.REDELIVERY_COUNT * rows + 4 * row, redeliveries, true);
        table.setUint16(column.TOPIC * rows + 2 * row, this.#topics[row] as number, true);
        table.setUint8(column.FLAGS * rows + row, flags);
      },
    );
  }
}
