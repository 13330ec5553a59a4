package dev.forewarm.consumer;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.atomic.AtomicBoolean;

/** Stands for an application that warms itself: /warm answers 503 until /set-warm has been asked for, then 200. */
final class WarmEndpoint {
  private WarmEndpoint() {}

  static void serve(int port) throws IOException {
    AtomicBoolean isWarm = new AtomicBoolean();
    HttpServer server = HttpServer.create(new InetSocketAddress(port), 0);
    server.createContext(
        "/",
        exchange -> {
          if (exchange.getRequestURI().getPath().equals("/set-warm")) {
            isWarm.set(true);
          }
          exchange.sendResponseHeaders(isWarm.get() ? 200 : 503, -1);
          exchange.close();
        });
    server.start();
    System.out.println("listening " + server.getAddress().getPort());
  }
}
