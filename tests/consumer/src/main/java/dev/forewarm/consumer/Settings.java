package dev.forewarm.consumer;

import java.util.Optional;

/** The environment. Whatever is not set stays at the client library's default. */
final class Settings {
  /** The full path. */
  final String subscription =
      text("SUBSCRIPTION").orElseThrow(() -> new IllegalArgumentException("SUBSCRIPTION is not set"));
  /** HOST:PORT. */
  final Optional<String> endpoint = text("ENDPOINT");
  /** The full path of a topic that gets one message for each one handled. */
  final Optional<String> topic = text("TOPIC");
  /** Nothing is written or acknowledged until this many messages are at hand. */
  final int batch = number("ACK_BATCH").orElse(1);
  /** How long a slow downstream service takes over each message. */
  final int downstreamMillis = number("DOWNSTREAM_MILLIS").orElse(0);

  final Optional<Integer> workers = number("WORKERS");
  final Optional<Integer> parallelPulls = number("PARALLEL_PULLS");
  final Optional<Integer> warmPort = number("WARM_PORT");

  private static Optional<String> text(String name) {
    return Optional.ofNullable(System.getenv(name)).filter(value -> !value.isEmpty());
  }

  private static Optional<Integer> number(String name) {
    return text(name).map(Integer::valueOf);
  }
}
