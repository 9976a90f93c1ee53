import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.channels.Selector;

/** Counts seconds with a selector of its own, beside an idle HttpServer, and then uses and stops that server. */
public class Idler {
    static void waitOn(Selector selector, int seconds) throws IOException {
        for (int i = 0; i < seconds; i++)
            selector.select(1000);
    }

    public static void main(String[] args) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0, "/", exchange -> exchange.sendResponseHeaders(204, -1));
        server.start();
        long dispatcher = Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().equals("HTTP-Dispatcher")).findAny().orElseThrow().threadId();
        var threads = ManagementFactory.getThreadMXBean();
        try (Selector selector = Selector.open()) {
            waitOn(selector, 3);
            long before = threads.getThreadCpuTime(dispatcher);
            waitOn(selector, 2);
            System.out.println("dispatcher ran: " + (threads.getThreadCpuTime(dispatcher) != before));
        }
        System.out.println(URI.create("http://localhost:8080/").toURL().openConnection().getHeaderField(0));
        server.stop(0);
        System.out.println("stopped");
    }
}
