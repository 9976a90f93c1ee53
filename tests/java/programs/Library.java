import java.lang.management.ManagementFactory;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.ZoneId;
import java.util.HexFormat;
import java.util.Locale;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;

/** The parts of the class library that lean on the VM or on the JDK's native libraries. */
// skip: stress-gc
public class Library {
    static void files() throws Exception {
        Path file = Path.of("däta.gz");
        try (var out = new GZIPOutputStream(Files.newOutputStream(file))) {
            out.write("text ".repeat(10000).getBytes());
        }
        try (var in = new GZIPInputStream(new java.io.FileInputStream(file.toFile()))) {
            System.out.println(HexFormat.of()
                    .formatHex(MessageDigest.getInstance("SHA-256").digest(in.readAllBytes())));
        }
        try (var channel = FileChannel.open(file)) {
            Check.equal((short) 0x1f8b, channel.map(FileChannel.MapMode.READ_ONLY, 0, 2).getShort());
        }
        Files.delete(file);
        Check.failsAlike(java.io.FileNotFoundException.class, () -> new java.io.FileInputStream("absent").close());
    }

    static void sockets() throws Exception {
        try (var listener = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
                var client = SocketChannel.open(listener.getLocalAddress());
                var server = listener.accept();
                var selector = Selector.open()) {
            server.configureBlocking(false).register(selector, java.nio.channels.SelectionKey.OP_READ);
            client.write(ByteBuffer.allocateDirect(8).putLong(77).flip());
            Check.equal(1, selector.select());
            ByteBuffer received = ByteBuffer.allocate(8);
            server.read(received);
            Check.equal(77L, received.getLong(0));
        }
    }

    static void management() throws Exception {
        System.gc();
        Check.that(ManagementFactory.getRuntimeMXBean().getUptime() >= 0);
        Check.that(ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() > 0);
        Check.that(!ManagementFactory.getGarbageCollectorMXBeans().isEmpty());
        Check.that(ManagementFactory.getClassLoadingMXBean().getLoadedClassCount() > 300);
        Check.equal("main",
                ManagementFactory.getThreadMXBean().getThreadInfo(Thread.currentThread().threadId()).getThreadName());
        var name = new javax.management.ObjectName("java.lang:type=Runtime");
        Check.equal("25", ManagementFactory.getPlatformMBeanServer().getAttribute(name, "SpecVersion"));
    }

    public static void main(String[] args) throws Exception {
        files();
        sockets();
        management();
        System.out.println(BigInteger.TWO.pow(521).subtract(BigInteger.ONE)
                .modPow(BigInteger.TEN.pow(30), BigInteger.TEN.pow(40)));
        System.out.println(new BigDecimal(2).sqrt(java.math.MathContext.DECIMAL128) + " " + StrictMath.pow(1.1, 2.2));
        System.out.printf(Locale.GERMANY, "%,.2f %tB%n", 12345.678, Instant.EPOCH.atZone(ZoneId.of("Asia/Jakarta")));
        System.out.println("straße İ 😀".toUpperCase(Locale.ROOT).replaceAll("\\p{So}", "<$0>"));
        Check.equal(4, java.util.UUID.randomUUID().version());
        Check.that(new String("literal").intern() == "literal");
        Check.equal("child\n", new String(new ProcessBuilder("echo", "child").start().getInputStream().readAllBytes()));
    }
}
