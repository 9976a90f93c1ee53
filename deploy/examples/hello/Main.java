import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicLong;

/** Greets each visitor, and says what this app sees of its JVM. */
public class Main {
    public static void main(String[] args) throws IOException {
        String greeting = System.getenv().getOrDefault("GREETING", "Hello");
        AtomicLong visitors = new AtomicLong();
        HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.createContext("/", exchange -> {
            try (exchange) {
                long visitor = visitors.incrementAndGet();
                System.out.println("visitor " + visitor);
                byte[] body = "%s, visitor %d! This is %s, with a heap of at most %d MiB.%n"
                        .formatted(greeting, visitor, System.getProperty("java.vm.name"),
                                Runtime.getRuntime().maxMemory() >> 20)
                        .getBytes(StandardCharsets.UTF_8);
                exchange.getResponseHeaders().set("Content-Type", "text/plain; charset=utf-8");
                exchange.sendResponseHeaders(200, body.length);
                exchange.getResponseBody().write(body);
            }
        });
        server.start();
        System.out.println("listening on port 8080");
    }
}
