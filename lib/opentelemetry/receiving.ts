// A pull's span is made once the pull has ended, and dated back. So it has its links when the sampler sees it,
// and a poll that finds nothing leaves no span.
import { type Attributes, context, SpanKind, trace } from '@opentelemetry/api';
import type { Consumer } from '../consumer/consumer.js';
import type { Message } from '../consumer/message.js';
import { messagingInstruments, SCOPE } from './instruments.js';
import { type Messages, Operation } from './operation.js';

/** Gives a span to each `receive`, `batchReceive` and step of `for await` that brings messages. */
export function traceReceiving<T>(consumer: Consumer<T>, attributes: Attributes): void {
  const traced = async <R>(pull: Promise<R>, messagesIn: (result: R) => Messages | null): Promise<R> => {
    const start = performance.now();
    const result = await pull;
    const messages = messagesIn(result);
    if (messages) record(new Operation('receive', attributes, messages), performance.now() - start);
    return result;
  };
  const receive = consumer.receive.bind(consumer);
  const batchReceive = consumer.batchReceive.bind(consumer);
  const iterate = consumer[Symbol.asyncIterator].bind(consumer);

  consumer.receive = ((options = {}) => traced(receive(options), (message) => message)) as typeof receive;
  consumer.batchReceive = (options) =>
    traced(batchReceive(options), (batch) => (batch.length > 0 ? batch : null));
  consumer[Symbol.asyncIterator] = (): AsyncIterableIterator<Message<T>> => {
    const iterator = iterate();
    const next = iterator.next.bind(iterator);
    iterator.next = () => traced(next(), (step) => (step.done ? null : step.value));
    return iterator;
  };
}

function record(operation: Operation, elapsedMs: number): void {
  const { spanName, spanAttributes: attributes, links, metricAttributes } = operation;
  const end = Date.now();
  const options = { kind: SpanKind.CLIENT, startTime: end - elapsedMs, links, attributes };
  const span = trace.getTracer(SCOPE).startSpan(spanName, options);
  const active = trace.setSpan(context.active(), span);
  span.end(end);
  operation.countConsumed(active);
  messagingInstruments().operationDuration.record(elapsedMs / 1000, metricAttributes, active);
}
