// What a consumer says about a delivery, each as a message to the delivery's ack subject.
import { platform } from '#platform';
import { MillraceError } from '../../../support/errors.js';
import { NANOS_PER_MS } from '../api.js';
import type { StreamDelivery } from './delivery.js';
import type { NatsSocket } from '../nats/connection.js';

export const ACK = '';
export const HAND_BACK = '-NAK';
export const RENEW_LEASE = '+WPI';

const PUB = platform.encodeText('PUB ');

export function nack(delayMs: number): string {
  // The server takes a fraction as no delay.
  return delayMs > 0 ? `${HAND_BACK} {"delay":${Math.ceil(delayMs * NANOS_PER_MS)}}` : HAND_BACK;
}

export function writeAnswers(
  { outbox }: NatsSocket,
  deliveries: readonly StreamDelivery[],
  answer: string,
  start = 0,
  end = deliveries.length,
): void {
  const rest = platform.encodeText(` ${answer.length}\r\n${answer}\r\n`);
  for (let at = start; at < end; at++) {
    outbox.write(PUB);
    (deliveries[at] as StreamDelivery).writeAckSubject(outbox);
    outbox.write(rest);
  }
}

/**
 * Gives one durable's deliveries the same answer, and resolves once it has them all. The caller flushes.
 * A durable takes answers in order, so a receipt for the last covers the others. In a cluster the first needs
 * one too, since those before the last may have come while there was no leader.
 */
export async function confirmAnswers(
  socket: NatsSocket,
  deliveries: readonly StreamDelivery[],
  answer: string,
): Promise<void> {
  const last = deliveries.length - 1;
  if (last < 0) return;
  const confirm = (at: number): ReturnType<NatsSocket['request']> =>
    socket.request((deliveries[at] as StreamDelivery).ackSubject(), answer);
  const receipts = socket.isClustered && last > 0 ? [confirm(0)] : [];
  writeAnswers(socket, deliveries, answer, receipts.length, last);
  receipts.push(confirm(last));
  if ((await Promise.all(receipts)).some(({ status }) => status)) throw notTaken();
}

export function notTaken(): MillraceError {
  return new MillraceError(
    'CONNECTION_FAILED',
    'The durable may have missed acks: it is gone or changing its leader',
  );
}
