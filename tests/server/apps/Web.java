import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.FileLock;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

/** An ordinary web app. Its environment steers how it starts and stops, and the query is a path's one argument. */
public class Web {
    static final String VERSION = System.getenv().getOrDefault("VERSION", "one");
    static final String IDENTITY = Long.toString(new Random().nextLong());
    static final CountDownLatch gate = new CountDownLatch(1);
    static final AtomicLong sent = new AtomicLong();
    static String[] arguments;
    static FileLock lock;
    static volatile long spins;
    static volatile boolean hung;
    static int healthChecks;

    public static void main(String[] args) throws Exception {
        arguments = args;
        System.out.println("starting " + VERSION);
        if (System.getenv("LOCK") != null && (lock = new RandomAccessFile("lock", "rw").getChannel().tryLock()) == null)
            throw new IllegalStateException("the data is locked");
        if (System.getenv("CRASH") != null)
            throw new IllegalStateException("told to crash");
        while (System.getenv("AWAIT") != null && !Files.exists(Path.of(System.getenv("AWAIT"))))
            Thread.sleep(20);
        if (System.getenv("WORK_MILLIS") != null)
            work(Long.parseLong(System.getenv("WORK_MILLIS")));
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            System.out.println("hook " + VERSION);
            if (System.getenv("HANG_IN_HOOK") != null)
                new java.util.concurrent.Semaphore(0).acquireUninterruptibly();
        }));
        System.setProperty("sun.net.httpserver.nodelay", "true");
        int port = Integer.parseInt(System.getenv("PORT"));
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 0);
        server.setExecutor(Executors.newCachedThreadPool());
        server.createContext("/", exchange -> {
            try (exchange) {
                handle(exchange);
            } catch (InterruptedException e) {
                throw new IOException(e);
            }
        });
        server.start();
    }

    static void work(long millis) {
        while (java.lang.management.ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < millis * 1_000_000)
            spins++;
    }

    static void handle(HttpExchange exchange) throws IOException, InterruptedException {
        String query = exchange.getRequestURI().getQuery();
        switch (exchange.getRequestURI().getPath()) {
        case "/health" -> reply(exchange, System.getenv("SICK") != null || ++healthChecks < 3 ? 503 : 200, healthChecks);
        case "/alive" -> {
            if (Files.deleteIfExists(Path.of("hang")))
                hung = true;
            if (hung)
                gate.await();
            reply(exchange, Files.exists(Path.of("sick")) ? 500 : 200, "");
        }
        case "/echo" -> {
            byte[] body = exchange.getRequestBody().readAllBytes();
            exchange.sendResponseHeaders(200, query == null ? body.length : 0);
            exchange.getResponseBody().write(body);
        }
        case "/bytes" -> {
            exchange.sendResponseHeaders(200, 0);
            byte[] block = new byte[1 << 16];
            for (long left = Long.parseLong(query); left > 0; left -= block.length) {
                exchange.getResponseBody().write(block);
                sent.addAndGet(block.length);
            }
        }
        case "/stream" -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write("first\n".getBytes());
            exchange.getResponseBody().flush();
            gate.await();
            exchange.getResponseBody().write("second\n".getBytes());
        }
        default -> reply(exchange, 200, answer(exchange, query));
        }
    }

    static Object answer(HttpExchange exchange, String query) throws IOException, InterruptedException {
        switch (exchange.getRequestURI().getPath()) {
        case "/identity": return IDENTITY;
        case "/arguments": return String.join("|", arguments);
        case "/environment": return new TreeMap<>(System.getenv());
        case "/property": return System.getProperty(query);
        case "/class": return Web.class.getResource(query) != null;
        case "/header": return exchange.getRequestHeaders().get(query);
        case "/target": return exchange.getRequestURI();
        case "/peer": return exchange.getRemoteAddress().getAddress().getHostAddress();
        case "/bound": return exchange.getLocalAddress().getPort();
        case "/max-memory": return Runtime.getRuntime().maxMemory();
        case "/sent": return sent;
        case "/write": return Files.writeString(Path.of("note"), query);
        case "/read": return Files.exists(Path.of("note")) ? Files.readString(Path.of("note")) : "nothing";
        case "/file": return Files.exists(Path.of(query)) ? Files.readString(Path.of(query)) : "nothing";
        case "/allocate": return allocate();
        case "/count-later":
            gate.await();
            return exchange.getRequestBody().transferTo(OutputStream.nullOutputStream());
        case "/hold":
            System.out.println("holding");
            while (!Files.exists(Path.of("release")))
                Thread.sleep(20);
            System.out.println("released");
            break;
        case "/open-gate": gate.countDown(); break;
        case "/print": System.out.println(query); break;
        case "/exit": Runtime.getRuntime().halt(Integer.parseInt(query)); break;
        case "/spin":
            for (int i = Integer.parseInt(query); i > 0; i--)
                new Thread(() -> { while (true) spins++; }).start();
            break;
        default:
        }
        return VERSION;
    }

    static String allocate() {
        try {
            for (List<byte[]> kept = new ArrayList<>();;)
                kept.add(new byte[1 << 18]);
        } catch (OutOfMemoryError error) {
            return error.toString();
        }
    }

    static void reply(HttpExchange exchange, int status, Object value) throws IOException {
        byte[] body = String.valueOf(value).getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(status, body.length);
        exchange.getResponseBody().write(body);
    }
}
