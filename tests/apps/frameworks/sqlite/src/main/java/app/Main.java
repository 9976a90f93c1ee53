package app;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Counts its visits in a file, through a JNI library. */
public class Main {
    private static String visit(Connection database) throws IOException {
        try (Statement statement = database.createStatement()) {
            statement.execute("create table if not exists visits (id integer primary key)");
            try (ResultSet row = statement.executeQuery("insert into visits default values returning id")) {
                return row.getString(1);
            }
        } catch (SQLException e) {
            throw new IOException(e);
        }
    }

    public static void main(String[] args) throws IOException, SQLException {
        Connection database = DriverManager.getConnection("jdbc:sqlite:visits.db");
        HttpServer server = HttpServer.create(new InetSocketAddress(Integer.parseInt(System.getenv("PORT"))), 0);
        server.createContext("/", exchange -> {
            try (exchange) {
                byte[] answer = visit(database).getBytes(StandardCharsets.UTF_8);
                exchange.sendResponseHeaders(200, answer.length);
                exchange.getResponseBody().write(answer);
            }
        });
        server.start();
    }
}
