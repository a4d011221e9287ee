export const MAX_PAYLOAD_BYTES = 200;
export const numberOf = (message) => Number.parseInt(message.text());

/** Returns a function that sends the next number, and resolves once that is confirmed or refused. */
export async function startTraffic({ stage, plan, topics, producerOptions }, random, ledger) {
  const client = stage.connect({ keepAliveMs: 10 * plan.keepAliveMs });
  const producers = await Promise.all(
    topics.map((topic) => client.createProducer({ topic, ...producerOptions })),
  );
  let published = 0;

  return async function publish() {
    const number = published++;
    const lane = random.chance(plan.skew) ? 0 : random.between(0, 7);
    const key = random.chance(0.1) ? undefined : `key-${lane}`;
    const payload = `${number}`.padEnd(random.between(4, MAX_PAYLOAD_BYTES));
    const properties = random.chance(plan.poison) ? { poison: 'yes' } : undefined;
    try {
      // A key keeps to one topic, since there is no order between them.
      ledger.confirmed(number, await producers[lane % producers.length].send(payload, { key, properties }));
    } catch (error) {
      if (error.code !== 'CONNECTION_FAILED') ledger.broke(`a send failed: ${error.stack}`);
    }
  };
}
