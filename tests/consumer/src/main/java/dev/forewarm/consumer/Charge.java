package dev.forewarm.consumer;

import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.common.base.Splitter;
import com.google.common.hash.Hashing;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** What an impression costs its campaign, with a summary for one partner. */
final class Charge {
  private static final Pattern BROWSER = Pattern.compile("\\(([^;)]+)[^)]*\\).*?(Chrome|Firefox|Version)/(\\d+)");
  private static final BigDecimal YEN_PER_DOLLAR = new BigDecimal("151.37");

  final String impression;
  final int campaign;
  final BigDecimal yen;
  final String summary;

  private Charge(Impression source, BigDecimal yen, String summary) {
    this.impression = source.id;
    this.campaign = source.campaign;
    this.yen = yen;
    this.summary = summary;
  }

  static Charge of(Impression impression, int partner) throws IOException {
    List<BigDecimal> prices =
        impression.bids.stream().map(Charge::inYen).sorted(Comparator.reverseOrder()).collect(Collectors.toList());
    // The winner pays the second price, which is for a thousand impressions.
    BigDecimal yen = prices.get(Math.min(1, prices.size() - 1)).divide(BigDecimal.valueOf(1000), 6, RoundingMode.UP);
    ObjectNode summary = summary(impression, partner).put("yen", yen);
    return new Charge(impression, yen, Impression.JSON.writeValueAsString(summary));
  }

  private static BigDecimal inYen(Impression.Bid bid) {
    return bid.currency.equals("USD") ? bid.price.multiply(YEN_PER_DOLLAR) : bid.price;
  }

  private static ObjectNode summary(Impression impression, int partner) {
    ObjectNode summary = Impression.JSON.createObjectNode().put("id", impression.id);
    // Each partner knows the user by a different name.
    String user = partner + "/" + impression.user.id;
    summary.put("user", Hashing.sha256().hashString(user, StandardCharsets.UTF_8).toString());
    summary.put("segments", impression.user.segments.stream().distinct().sorted().collect(Collectors.joining(",")));
    summary.put(
        "localTime",
        OffsetDateTime.parse(impression.shownAt)
            .atZoneSameInstant(ZoneId.of(impression.user.zone))
            .format(DateTimeFormatter.ISO_LOCAL_DATE_TIME));

    URI page = URI.create(impression.page);
    summary.put("site", page.getHost());
    Splitter.on('&').withKeyValueSeparator('=').split(page.getQuery()).forEach(summary.putObject("query")::put);
    Matcher browser = BROWSER.matcher(impression.userAgent);
    if (browser.find()) {
      summary.put("device", String.format("%s, %s %s", browser.group(1), browser.group(2), browser.group(3)));
    }
    summary.set("labels", Impression.JSON.valueToTree(impression.labels));
    return summary;
  }
}
