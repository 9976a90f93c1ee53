import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;

/** POST adds a note, and every request lists them. They are in the app's data directory, which outlives reloads. */
public class Main {
    private static final Path NOTES = Path.of("notes.txt");

    public static void main(String[] args) throws IOException {
        Files.writeString(NOTES, "", CREATE, APPEND);
        HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.createContext("/", exchange -> {
            try (exchange) {
                if (exchange.getRequestMethod().equals("POST")) {
                    try (var notes = Files.newOutputStream(NOTES, APPEND)) {
                        exchange.getRequestBody().transferTo(notes);
                        notes.write('\n');
                    }
                }
                exchange.getResponseHeaders().set("Content-Type", "text/plain; charset=utf-8");
                exchange.sendResponseHeaders(200, 0);
                Files.copy(NOTES, exchange.getResponseBody());
            }
        });
        server.start();
        System.out.println("listening on port 8080");
    }
}
