import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.*;

/** Pulsar's Java client, doing the jobs that pulsar-peer.js describes, but for Avro. Argument: the service URL. */
class Peer {
  static final JsonMapper JSON = JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();

  public static void main(String[] args) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (var client = PulsarClient.builder().serviceUrl(args[0]).build()) {
      for (String line; (line = input.readLine()) != null; ) {
        var job = JSON.readTree(line);
        Map<String, Object> answer;
        try {
          answer = Map.of("result", job.get("action").asText().equals("send") ? send(client, job) : read(client, job));
        } catch (Exception failure) {
          answer = Map.of("error", failure.toString());
        }
        System.out.println("answer " + JSON.writeValueAsString(answer));
      }
    }
  }

  static List<Integer> send(PulsarClient client, JsonNode job) throws Exception {
    var builder = client.newProducer().topic(job.get("topic").asText())
        .compressionType(CompressionType.valueOf(job.path("compression").asText("None").toUpperCase(Locale.ROOT)))
        .compressionMinMsgBodySize(0)
        .hashingScheme(HashingScheme.valueOf(job.path("hashingScheme").asText("JavaStringHash")))
        .enableChunking(job.has("chunking"))
        .enableBatching(job.has("batchSize"))
        .batchingMaxMessages(job.path("batchSize").asInt(1000))
        .batchingMaxBytes(4_000_000)
        .batchingMaxPublishDelay(1, TimeUnit.MINUTES);
    if (job.has("publicKeyFile")) {
      builder.addEncryptionKey("orders").defaultCryptoKeyReader("file://" + job.get("publicKeyFile").asText());
    }
    try (var producer = builder.create()) {
      var receipts = new ArrayList<CompletableFuture<MessageId>>();
      for (var given : job.get("messages")) {
        var message = producer.newMessage().value(given.get("data").binaryValue());
        if (given.has("key")) message.key(given.get("key").asText());
        if (given.has("keyBytes")) message.keyBytes(given.get("keyBytes").binaryValue());
        if (given.has("eventTime")) message.eventTime(given.get("eventTime").asLong());
        given.path("properties").properties().forEach(pair -> message.property(pair.getKey(), pair.getValue().asText()));
        receipts.add(message.sendAsync());
      }
      producer.flush();
      return receipts.stream().map(receipt -> ((MessageIdAdv) receipt.join()).getPartitionIndex()).toList();
    }
  }

  static List<Map<String, Object>> read(PulsarClient client, JsonNode job) throws Exception {
    var builder = client.newConsumer().topic(job.get("topic").asText()).subscriptionName("java")
        .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest);
    if (job.has("privateKeyFile")) builder.defaultCryptoKeyReader("file://" + job.get("privateKeyFile").asText());
    try (var consumer = builder.subscribe()) {
      var messages = new ArrayList<Map<String, Object>>();
      while (messages.size() < job.get("count").asInt()) {
        var message = Objects.requireNonNull(consumer.receive(1, TimeUnit.MINUTES), "no message came");
        var described = new HashMap<String, Object>();
        described.put("data", message.getValue());
        described.put("key", message.getKey());
        described.put("properties", message.getProperties());
        // A double does not hold nanoseconds.
        var time = message.getEventTime();
        described.put("eventTime", time < 1L << 53 ? time : Long.toString(time));
        if (message.hasBase64EncodedKey()) described.put("keyBytes", message.getKeyBytes());
        messages.add(described);
      }
      return messages;
    }
  }
}
