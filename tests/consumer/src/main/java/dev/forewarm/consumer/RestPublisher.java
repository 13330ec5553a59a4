package dev.forewarm.consumer;

import com.google.cloud.pubsub.v1.TopicAdminClient;
import com.google.cloud.pubsub.v1.TopicAdminSettings;
import com.google.protobuf.ByteString;
import com.google.pubsub.v1.PubsubMessage;
import java.util.Collections;

/** Stands for another container in the consumer's pod: it publishes to TOPIC over REST, and exits on any failure. */
public final class RestPublisher {
  private RestPublisher() {}

  public static void main(String[] arguments) throws Exception {
    PubsubMessage heartbeat = PubsubMessage.newBuilder().setData(ByteString.copyFromUtf8("alive")).build();
    try (TopicAdminClient client = TopicAdminClient.create(TopicAdminSettings.newHttpJsonBuilder().build())) {
      while (true) {
        client.publish(System.getenv("TOPIC"), Collections.singletonList(heartbeat));
        Thread.sleep(1000);
      }
    }
  }
}
