package dev.forewarm.consumer;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.ByteString;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.List;
import java.util.Map;

/** A message's body: one ad, shown once. */
final class Impression {
  static final ObjectMapper JSON = new ObjectMapper();

  public String id;
  public String shownAt;
  public int campaign;
  public String page;
  public String userAgent;
  public User user;
  public List<Bid> bids;
  public Map<String, String> labels;

  static final class User {
    public String id;
    public String zone;
    public List<String> segments;
  }

  static final class Bid {
    public String bidder;
    public BigDecimal price;
    public String currency;
  }

  static Impression parse(ByteString body) throws IOException {
    Impression impression = JSON.readValue(body.newInput(), Impression.class);
    if (impression == null || impression.id == null) {
      throw new IOException("not an impression");
    }
    return impression;
  }
}
