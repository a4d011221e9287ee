// NATS operations as bytes, and back, for specs that have no socket.
import { ackPrefixLength, StreamDelivery } from '../../../lib/protocols/jetstream/consume/delivery.js';
import { Parser } from '../../../lib/protocols/jetstream/nats/parser.js';

export function encodeMessage({ subject = 'orders', sid = 1, reply = '', headers = '', data = '' }) {
  const [head, body] = [Buffer.from(headers), Buffer.from(data)];
  const size = head.length + body.length;
  const line =
    head.length > 0
      ? `HMSG ${subject} ${sid} ${reply} ${head.length} ${size}`
      : `MSG ${subject} ${sid} ${reply} ${size}`;
  return Buffer.concat([Buffer.from(`${line}\r\n`), head, body, Buffer.from('\r\n')]);
}

export function ackSubject(
  sequence,
  { deliveries = 1, consumerSequence = sequence, time = '1700000000123456789', pending = 0 } = {},
) {
  return `$JS.ACK.ORDERS.billing.${deliveries}.${sequence}.${consumerSequence}.${time}.${pending}`;
}

/** The operations in some frames: a line as a string, a message as `encodeMessage` takes it. */
export function parseFrames(frames) {
  const operations = [];
  const parser = new Parser({
    line: (text) => operations.push(text),
    message({
      frame: { bytes },
      sid,
      subjectStart,
      subjectEnd,
      replyStart,
      replyEnd,
      headersStart,
      dataStart,
      dataEnd,
    }) {
      const part = (start, end) => Buffer.from(bytes.subarray(start, end));
      operations.push({
        subject: part(subjectStart, subjectEnd).toString(),
        sid,
        reply: part(replyStart, replyEnd).toString(),
        headers: part(headersStart, dataStart),
        data: part(dataStart, dataEnd),
      });
    },
  });
  for (const frame of frames) parser.push(frame);
  return operations;
}

export function deliveryOf(message, keyHeader = 'Millrace-Key') {
  let delivery;
  const parser = new Parser({
    message: (raw) =>
      (delivery = new StreamDelivery(raw, { stream: 'ORDERS', keyHeader }, ackPrefixLength(raw))),
  });
  parser.push(encodeMessage({ reply: ackSubject(1), ...message }));
  return delivery;
}
