import java.io.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;

/** The app of isolation_test.c. Each argument names a method to run; it answers in lines on standard output. */
public class Probe {
    static int counter;
    static final List<Object> kept = new ArrayList<>();

    public static void main(String[] commands) throws Throwable {
        for (String command : commands)
            Probe.class.getMethod(command).invoke(null);
    }

    static void say(Object... parts) {
        System.out.println(String.join(" ", Arrays.stream(parts).map(String::valueOf).toList()));
    }

    static void start(Callable<?> work) {
        new Thread(new FutureTask<>(work)).start();
    }

    public static void stay() throws Exception {
        Thread.sleep(Long.MAX_VALUE);
    }

    public static void statics() {
        say(++counter, System.setProperty("mark", "set"), Locale.getDefault(), TimeZone.getDefault().getID());
        Locale.setDefault(Locale.JAPAN);
        TimeZone.setDefault(TimeZone.getTimeZone("GMT+03:00"));
    }

    static final int FACTOR = Integer.getInteger("factor", 0);
    static final CharSequence TEXT = FACTOR == 2 ? "ab" : new StringBuilder("abc");

    static int scaled(int value) {
        return value * FACTOR + TEXT.length();
    }

    public static void constants() throws Exception {
        long total = 0;
        for (int i = 0; i < 20_000; i++)
            total += (int) Probe.class.getDeclaredMethod("scaled", int.class).invoke(null, i);
        say(total);
    }

    public static void lockAndStay() throws Exception {
        synchronized ("java.home") {
            synchronized (String.class) {
                say("locked");
                stay();
            }
        }
    }

    public static void duplicate() throws Exception {
        URL jar = Probe.class.getProtectionDomain().getCodeSource().getLocation();
        counter = 5;
        try (URLClassLoader loader = new URLClassLoader(new URL[] {jar}, null)) {
            Class<?> twin = loader.loadClass("Probe");
            var field = twin.getDeclaredField("counter");
            field.setAccessible(true);
            say(twin == Probe.class, field.get(null), counter, twin.isInstance(new Probe()));
        }
    }

    public static void surroundings() throws Exception {
        Files.writeString(Path.of("note"), "kept");
        Path temporary = Files.createTempFile(null, null);
        Files.delete(temporary);
        say(new File("note").getAbsolutePath(), Path.of("note").toAbsolutePath(), temporary.getParent());
        say(System.getenv(), System.in.read(), System.getProperty("a.b"), "\u20ac");
        say(Runtime.getRuntime().availableProcessors(), Runtime.getRuntime().maxMemory() >> 24,
                Thread.currentThread().getName(), Probe.class.desiredAssertionStatus());
    }

    public static void seeds() {
        say(new Random().nextLong());
        say(ThreadLocalRandom.current().nextLong());
        say(new SplittableRandom().nextLong());
        say(Math.random());
        say(UUID.randomUUID());
    }

    public static void interfaces() throws IOException {
        say(NetworkInterface.getByName("lo").isLoopback(), new File("\u20ac").getCanonicalFile().getName());
    }

    public static void threadId() {
        say(new Thread().threadId());
    }

    public static void opened() {
        say(Object.class.getModule().isOpen("java.lang", Probe.class.getModule()), Locale.getDefault());
    }

    public static void hook() {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> say("hook")));
        say("hooked");
    }

    public static void exit() {
        System.exit(3);
    }

    public static void halt() {
        Runtime.getRuntime().halt(4);
    }

    public static void block() throws Exception {
        ServerSocket listener = new ServerSocket(0);
        Socket client = new Socket("127.0.0.1", listener.getLocalPort());
        Socket accepted = listener.accept();
        Pipe pipe = Pipe.open();
        start(listener::accept);
        start(() -> client.getInputStream().read());
        start(() -> Selector.open().select());
        start(() -> pipe.source().read(ByteBuffer.allocate(1)));
        start(() -> new SynchronousQueue<>().take());
        start(() -> {
            for (;;)
                client.getOutputStream().write(new byte[1 << 16]);
        });
        start(Probe::resist);
        kept.add(accepted);
        Thread.sleep(200);
        say("blocked");
    }

    static Object resist() {
        for (;;) {
            try {
                for (;;)
                    counter++;
            } catch (Throwable caught) {
                say("caught");
            }
        }
    }

    public static void spin() {
        for (int i = 0; i < Integer.getInteger("spinners", 50); i++)
            start(Probe::resist);
        say("spinning");
    }

    public static void hoard() {
        for (;;)
            kept.add(new byte[1000]);
    }

    public static void churn() {
        kept.add(new byte[16 << 20]);
        say("holding");
        for (kept.add(null);;)
            kept.set(1, new byte[1000]);
    }

    public static void hoardDirect() {
        for (;;)
            kept.add(ByteBuffer.allocateDirect(1 << 20));
    }

    public static void threads() {
        for (;;) {
            Thread thread = new Thread(new FutureTask<>(new SynchronousQueue<>()::take));
            thread.setDaemon(true);
            thread.start();
        }
    }

    public static void files() throws IOException {
        try {
            for (;;)
                kept.add(new FileInputStream("/dev/null"));
        } catch (IOException e) {
            say(e.getMessage());
        }
        new ServerSocket(0);
    }

    public static void serve() throws IOException {
        ServerSocketChannel listener = ServerSocketChannel.open();
        Selector selector = Selector.open();
        listener.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
        selector.selectNow();
        listener.bind(new InetSocketAddress(8080));
        selector.select();
        try (SocketChannel channel = listener.accept()) {
            channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
            channel.write(ByteBuffer.wrap("%s %s %s %s\n".formatted(System.getenv("NAME"), channel.getRemoteAddress(),
                    channel.getLocalAddress(), channel.getOption(StandardSocketOptions.TCP_NODELAY)).getBytes()));
        }
    }

    public static void selfConnect() throws IOException {
        int port;
        try (ServerSocket listener = new ServerSocket(0);
                Socket client = new Socket("127.0.0.1", port = listener.getLocalPort());
                Socket accepted = listener.accept()) {
            client.getOutputStream().write(7);
            say(accepted.getInputStream().read(),
                    accepted.getRemoteSocketAddress().equals(client.getLocalSocketAddress()),
                    accepted.getLocalPort() == port, client.getTcpNoDelay());
            new ServerSocket(port).close();
        } catch (BindException e) {
            say(e.getMessage());
        }
    }
}
