package dev.forewarm.consumer;

import com.google.api.gax.core.InstantiatingExecutorProvider;
import com.google.cloud.pubsub.v1.Publisher;
import com.google.cloud.pubsub.v1.Subscriber;
import java.io.IOException;
import java.util.Optional;

/** Consumes ad impressions as an ordinary application would. It exits with 1 if its subscriber ever ends. */
public final class Main {
  private Main() {}

  public static void main(String[] arguments) {
    try {
      consume(new Settings());
    } catch (Exception failure) {
      System.out.println("failed: " + failure + ", caused by " + failure.getCause());
      failure.printStackTrace();
      // Not exit, whose hook would wait for the subscriber.
      Runtime.getRuntime().halt(1);
    }
  }

  private static void consume(Settings settings) throws Exception {
    if (settings.warmPort.isPresent()) {
      WarmEndpoint.serve(settings.warmPort.get());
    }
    Handler handler = new Handler(settings, new Store(), publisher(settings));
    Subscriber.Builder builder = Subscriber.newBuilder(settings.subscription, handler);
    settings.endpoint.ifPresent(builder::setEndpoint);
    settings.parallelPulls.ifPresent(builder::setParallelPullCount);
    settings.workers.ifPresent(
        count ->
            builder.setExecutorProvider(
                InstantiatingExecutorProvider.newBuilder().setExecutorThreadCount(count).build()));

    Subscriber subscriber = builder.build();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(subscriber, handler)));
    subscriber.startAsync().awaitRunning();
    System.out.println("subscribed");
    subscriber.awaitTerminated();
  }

  /** The subscriber stops only once every message that it holds is settled. */
  private static void stop(Subscriber subscriber, Handler handler) {
    handler.stopBatching();
    subscriber.stopAsync().awaitTerminated();
    System.out.println("stopped");
  }

  private static Optional<Publisher> publisher(Settings settings) throws IOException {
    if (!settings.topic.isPresent()) {
      return Optional.empty();
    }
    Publisher.Builder builder = Publisher.newBuilder(settings.topic.get());
    settings.endpoint.ifPresent(builder::setEndpoint);
    return Optional.of(builder.build());
  }
}
