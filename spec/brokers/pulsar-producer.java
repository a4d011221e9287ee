import java.nio.charset.StandardCharsets;
import org.apache.pulsar.client.api.PulsarClient;

/** Publishes what the WebSocket API cannot. Arguments: the service URL, then pairs of a kind and a topic. */
class OddMessages {
  public static void main(String[] args) throws Exception {
    try (var client = PulsarClient.builder().serviceUrl(args[0]).build()) {
      for (int at = 1; at < args.length; at += 2) {
        var producer = client.newProducer().topic(args[at + 1]).enableBatching(false).enableChunking(true).create();
        producer.send("before".getBytes(StandardCharsets.UTF_8));
        var message = producer.newMessage().value(new byte[0]);
        switch (args[at]) {
          case "tombstone" -> message = producer.newMessage().key("gone").value(null);
          case "chunked" -> message.value("x".repeat(12_000_000).getBytes(StandardCharsets.UTF_8));
          case "microseconds" -> message.eventTime(1_700_000_000_000_123L);
          case "byte-key" -> message.keyBytes(new byte[] {0, -1});
          default -> throw new IllegalArgumentException(args[at]);
        }
        message.send();
        producer.send("after".getBytes(StandardCharsets.UTF_8));
      }
    }
  }
}
