import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.minio.MinioClient;
import io.minio.UploadObjectArgs;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import java.util.function.Predicate;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.BinaryMessageDecoder;
import org.apache.avro.message.BinaryMessageEncoder;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Publishes one file, reads its answer and its promotion, and fetches the PDF, with no Scanledger code.
 * It follows docs/publishers.md and docs/subscribers.md, for a plane without a Schema Registry.
 *
 * <pre>mvn -q compile exec:java -Dexec.args="client.json scan.pdf claim-1042 searchable.pdf"</pre>
 */
public class RoundTrip {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final String PROFILE = "default";
  private static final String POLICY = "keep";

  private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private final JsonNode settings;
  private final String tenant;
  private final String region;

  RoundTrip(JsonNode settings) {
    this.settings = settings;
    tenant = settings.get("tenant").asText();
    region = settings.get("region").asText();
  }

  public static void main(String[] args) throws Exception {
    var client = new RoundTrip(JSON.readTree(Path.of(args[0]).toFile()));
    var inbox = UUID.randomUUID().toString();
    var job = client.publish(Path.of(args[1]), args[2], inbox);

    var answer = client.first("outcomes", "Outcome", outcome ->
        outcome.get("origin") instanceof GenericRecord origin && inbox.equals(String.valueOf(origin.get("inbox"))));
    System.out.println("job " + job + " is " + answer.get("state"));
    if (answer.get("state").toString().equals("refused")) {
      throw new IllegalStateException(answer.get("reason") + ": " + answer.get("message"));
    }

    var promotion = client.first("promoted", "Promotion", found -> job.equals(found.get("job").toString()));
    var pdf = client.get(promotion.get("path").toString());
    if (!sha256(pdf).equals(promotion.get("output_sha256").toString())) {
      throw new IllegalStateException("The PDF does not have its digest.");
    }
    Files.write(Path.of(args[3]), pdf);
    System.out.println(promotion.get("kind") + ", " + promotion.get("pages") + " pages, in " + args[3]);
  }

  String publish(Path file, String document, String inbox) throws Exception {
    var digest = sha256(Files.readAllBytes(file));
    var identity = JSON.createObjectNode()
        .put("tenant_id", tenant).put("document_id", document).put("revision", 1).put("region", region)
        .put("ocr_profile", PROFILE).put("retention_policy", POLICY).put("source_sha256", digest);
    var job = sha256(JSON.writeValueAsBytes(identity));
    upload(file, tenant + "/" + inbox + "/source");

    var schema = schema("Submission.v1.avsc");
    var submission = new GenericRecordBuilder(schema)
        .set("inbox", inbox).set("document", document).set("revision", 1L).set("region", region)
        .set("profile", PROFILE).set("policy", POLICY).set("source_sha256", digest).build();
    var value = new BinaryMessageEncoder<GenericRecord>(GenericData.get(), schema).encode(submission).array();
    try (var producer = new KafkaProducer<>(kafka(), new StringSerializer(), new ByteArraySerializer())) {
      producer.send(new ProducerRecord<>(topic("submissions"), job, value)).get();
    }
    return job;
  }

  /** A real subscriber keeps its group, and commits each record once it has finished with it. */
  GenericRecord first(String topic, String record, Predicate<GenericRecord> wanted) throws Exception {
    var decoder = new BinaryMessageDecoder<GenericRecord>(GenericData.get(), schema(record + ".v1.avsc"));
    for (var version : JSON.readTree(get("/v1/contract")).get("schemas")) {
      if (version.get("record").asText().equals(record)) {
        decoder.addSchema(schema(version.get("file").asText()));
      }
    }
    var config = kafka();
    config.putAll(Map.of(
        "group.id", settings.get("group_prefix").asText() + UUID.randomUUID(),
        "isolation.level", "read_committed",
        "auto.offset.reset", "earliest",
        "enable.auto.commit", "false"));
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new ByteArrayDeserializer())) {
      consumer.subscribe(List.of(topic(topic)));
      for (var end = Instant.now().plusSeconds(120); Instant.now().isBefore(end); ) {
        for (var message : consumer.poll(Duration.ofSeconds(1))) {
          var found = decoder.decode(message.value());
          if (wanted.test(found)) {
            return found;
          }
        }
      }
    }
    throw new IllegalStateException("Nothing came on " + topic(topic) + " in two minutes.");
  }

  private void upload(Path file, String key) throws Exception {
    var s3 = settings.get("s3");
    try (var store = MinioClient.builder()
        .endpoint((s3.get("tls").asBoolean() ? "https://" : "http://") + s3.get("endpoint").asText())
        .region(s3.get("region").asText())
        .credentials(s3.get("access_key").asText(), s3.get("secret_key").asText()).build()) {
      store.uploadObject(UploadObjectArgs.builder()
          .bucket(settings.get("inbox_bucket").asText()).object(key).filename(file.toString()).build());
    }
  }

  private Properties kafka() {
    var kafka = settings.get("kafka");
    var config = new Properties();
    config.putAll(Map.of(
        "bootstrap.servers", kafka.get("servers").asText(),
        "security.protocol", kafka.get("tls").asBoolean() ? "SASL_SSL" : "SASL_PLAINTEXT",
        "sasl.mechanism", kafka.get("mechanism").asText(),
        "sasl.jaas.config", "org.apache.kafka.common.security.scram.ScramLoginModule required username=%s password=%s;"
            .formatted(kafka.get("username"), kafka.get("password"))));
    return config;
  }

  private String topic(String name) {
    return "scanledger." + region + "." + name + "." + tenant;
  }

  private Schema schema(String file) throws Exception {
    return new Schema.Parser().parse(new String(get("/v1/contract/" + file), UTF_8));
  }

  private byte[] get(String path) throws Exception {
    var request = HttpRequest.newBuilder(URI.create(settings.get("url").asText() + path))
        .header("Authorization", "Bearer " + settings.get("token").asText()).build();
    var response = http.send(request, HttpResponse.BodyHandlers.ofByteArray());
    if (response.statusCode() != 200) {
      throw new IllegalStateException(new String(response.body(), UTF_8));
    }
    return response.body();
  }

  private static String sha256(byte[] bytes) throws Exception {
    return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(bytes));
  }
}
