package dev.forewarm.consumer;

import com.google.common.collect.Lists;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** A database in this process, behind a small connection pool. */
final class Store {
  private static final int CONNECTIONS = 4;
  /** New rows overwrite the oldest, which bounds the memory. */
  private static final int ROWS = 16_384;
  /** Few enough that two transactions do not want the same rows. */
  private static final int ROWS_PER_TRANSACTION = 1000;

  private final HikariDataSource pool = new HikariDataSource();
  private final AtomicInteger written = new AtomicInteger();

  Store() throws SQLException {
    // H2's own shutdown hook would close the database under the last messages.
    pool.setJdbcUrl("jdbc:h2:mem:ads;DB_CLOSE_DELAY=-1;DB_CLOSE_ON_EXIT=FALSE;LOCK_TIMEOUT=30000");
    pool.setMaximumPoolSize(CONNECTIONS);
    pool.setAutoCommit(false);
    try (Connection connection = pool.getConnection();
        Statement statement = connection.createStatement()) {
      statement.execute(
          "CREATE TABLE charges (slot INT PRIMARY KEY, impression VARCHAR, campaign INT,"
              + " yen DECIMAL(18, 6), summary VARCHAR)");
      statement.execute("CREATE INDEX ON charges (campaign)");
    }
  }

  void write(List<Charge> charges) throws SQLException {
    for (List<Charge> part : Lists.partition(charges, ROWS_PER_TRANSACTION)) {
      commit(part);
    }
  }

  private void commit(List<Charge> charges) throws SQLException {
    try (Connection connection = pool.getConnection();
        PreparedStatement merge = connection.prepareStatement("MERGE INTO charges KEY (slot) VALUES (?, ?, ?, ?, ?)")) {
      for (Charge charge : charges) {
        merge.setInt(1, Math.floorMod(written.getAndIncrement(), ROWS));
        merge.setString(2, charge.impression);
        merge.setInt(3, charge.campaign);
        merge.setBigDecimal(4, charge.yen);
        merge.setString(5, charge.summary);
        merge.addBatch();
      }
      merge.executeBatch();
      connection.commit();
    }
  }
}
