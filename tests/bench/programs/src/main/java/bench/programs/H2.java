package bench.programs;

import bench.Program;
import bench.Samples;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;

/** Fills, updates and joins indexed tables of an in-memory SQL database. */
public class H2 implements Program {
    private final List<Samples.Order> orders = new Samples().orders(300);

    @Override
    public long run() throws SQLException {
        try (var database = DriverManager.getConnection("jdbc:h2:mem:"); var sql = database.createStatement()) {
            sql.execute("create table orders(id bigint primary key, customer varchar, paid boolean)");
            sql.execute("create table lines(owner bigint references orders, product varchar, quantity int)");
            var addOrder = database.prepareStatement("insert into orders values (?, ?, ?)");
            var addLine = database.prepareStatement("insert into lines values (?, ?, ?)");
            long quantity = 0;
            for (Samples.Order order : orders) {
                addOrder.setLong(1, order.id());
                addOrder.setString(2, order.customer());
                addOrder.setBoolean(3, order.paid());
                addOrder.execute();
                for (Samples.Line line : order.lines()) {
                    addLine.setLong(1, order.id());
                    addLine.setString(2, line.product());
                    addLine.setInt(3, line.quantity());
                    addLine.execute();
                    quantity += line.quantity();
                }
            }
            sql.execute("update orders set paid = true where not paid");
            ResultSet rows = sql.executeQuery("select customer, sum(quantity) from orders join lines on id = owner"
                    + " where paid group by customer order by 2 desc, 1");
            long digest = 0;
            while (rows.next()) {
                digest = digest * 31 + rows.getString(1).hashCode();
                quantity -= rows.getLong(2);
            }
            check(quantity == 0, "the sums cover every line");
            return digest;
        }
    }
}
