import java.io.RandomAccessFile;
import java.math.BigInteger;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.channels.Selector;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CyclicBarrier;
import java.util.zip.CRC32;
import java.util.zip.Deflater;

/** Will not stop, in the way that its argument names. It prints "ready" just before, and "escaped" if it runs on. */
public class Stubborn {
    interface Work {
        void run() throws Exception;
    }

    static class Initialiser {
        static {
            spin();
        }

        static void touch() {}
    }

    static final int LARGE = 200 << 20;
    static long sink;

    static void spin() {
        for (long i = 0; i >= 0; i = i + 1 & 0xffff)
            sink += i;
    }

    static void forever(Work work) {
        System.out.println("ready");
        for (;;) {
            try {
                work.run();
            } catch (Throwable thrown) {
                System.out.println("escaped: " + thrown);
            }
        }
    }

    static void inTurn(Object first, Object second, CyclicBarrier both) {
        synchronized (first) {
            try {
                both.await();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
            synchronized (second) {
                System.out.println("escaped");
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(args[0].equals("hook") ? Stubborn::spin : Runaway::stay));
        forever(work(args[0]));
    }

    static Work work(String kind) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        switch (kind) {
        case "loop":
            return Stubborn::spin;
        case "counted-loops":
            return () -> {
                for (int i = 0; i < Integer.MAX_VALUE; i++)
                    for (int j = 0; j < Integer.MAX_VALUE; j++)
                        sink += sink * j ^ i;
            };
        case "recursion":
            return () -> sink = branch(200);
        case "finally":
            return () -> {
                try {
                    spin();
                } finally {
                    System.out.println("escaped");
                    spin();
                }
            };
        case "initialiser":
            new Thread(Initialiser::touch).start();
            return Initialiser::touch;
        case "hook":
        case "park":
            return Runaway::stay;
        case "deadlock":
            Object one = new Object(), other = new Object();
            CyclicBarrier both = new CyclicBarrier(2);
            new Thread(() -> inTurn(other, one, both)).start();
            return () -> inTurn(one, other, both);
        case "many-threads":
            for (int i = 0; i < 200; i++)
                new Thread(Stubborn::spin).start();
            return Stubborn::spin;
        case "virtual-threads":
            for (int i = 0; i < 2000; i++)
                Thread.startVirtualThread(i < 1990 ? Runaway::stay : Stubborn::spin);
            return Runaway::stay;
        case "sleep":
            return () -> Thread.sleep(Long.MAX_VALUE);
        case "wait":
            return () -> {
                synchronized (kind) {
                    kind.wait();
                }
            };
        case "accept":
            return new ServerSocket(0)::accept;
        case "read":
        case "write":
            ServerSocket listener = new ServerSocket(0);
            Socket socket = new Socket(loopback, listener.getLocalPort());
            Runaway.kept.add(listener.accept());
            return kind.equals("read") ? socket.getInputStream()::read : () -> socket.getOutputStream().write(Runaway.BLOCK);
        case "receive":
            DatagramSocket datagrams = new DatagramSocket(0, loopback);
            return () -> datagrams.receive(new DatagramPacket(new byte[1], 1));
        case "pipe":
            Pipe pipe = Pipe.open();
            return () -> pipe.source().read(ByteBuffer.allocate(1));
        case "select":
            return Selector.open()::select;
        case "file-lock":
            return new RandomAccessFile("lock", "rw").getChannel()::lock;
        case "look-up":
            return () -> InetAddress.getByName("unanswered".repeat(7));
        case "output":
            return () -> System.out.write(Runaway.BLOCK);
        default:
            return longCall(kind);
        }
    }

    static long branch(int depth) {
        return depth == 0 ? 1 : branch(depth - 1) + branch(depth - 1);
    }

    /** One call into the VM or the JDK that takes long. */
    static Work longCall(String kind) throws Exception {
        byte[] bytes = new byte[LARGE];
        new Random(1).nextBytes(Runaway.BLOCK);
        for (int at = 0; at < LARGE; at += Runaway.BLOCK.length)
            System.arraycopy(Runaway.BLOCK, 0, bytes, at, Runaway.BLOCK.length);
        switch (kind) {
        case "copy":
            return () -> System.arraycopy(bytes, 0, bytes, 1, LARGE - 1);
        case "fill":
            return () -> Arrays.fill(bytes, (byte) 1);
        case "clone":
            return () -> sink = bytes.clone().length;
        case "direct-buffer":
            return () -> ByteBuffer.allocateDirect(LARGE).put(bytes);
        case "digest":
            MessageDigest digest = MessageDigest.getInstance("SHA-512");
            return () -> digest.digest(bytes);
        case "checksum":
            return () -> new CRC32().update(bytes);
        case "deflate":
            byte[] packed = new byte[LARGE];
            return () -> {
                Deflater deflater = new Deflater(9);
                deflater.setInput(bytes);
                deflater.deflate(packed);
            };
        case "big-integer":
            BigInteger number = new BigInteger(1, bytes, 0, 1 << 13).setBit(0);
            return () -> number.shiftRight(3).modPow(number, number);
        case "search":
            String text = "a".repeat(20 << 20), wanted = "a".repeat(1 << 20) + "ba";
            return () -> sink = text.indexOf(wanted);
        case "collection":
            for (int i = 0; i < 8_000_000; i++)
                Runaway.kept.add(new int[1]);
            return System::gc;
        default:
            throw new IllegalArgumentException(kind);
        }
    }
}
