import java.io.FileInputStream;
import java.lang.ref.WeakReference;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.function.IntUnaryOperator;

/** The app of allocation_test.c. It renames Fresh in each run, so that no cache has that class or its code. */
public class Workload extends ClassLoader {
    public static void main(String[] args) throws Exception {
        String file;
        try (var in = Workload.class.getResourceAsStream("Fresh00000000.class")) {
            file = new String(in.readAllBytes(), "ISO-8859-1");
        }
        byte[] bytes = file.replace("00000000", args[0]).getBytes("ISO-8859-1");
        Class<?> fresh = new Workload().defineClass(null, bytes, 0, bytes.length);
        var constructor = fresh.getDeclaredConstructor(int.class, String.class);
        constructor.setAccessible(true);
        Runnable work = (Runnable) constructor.newInstance(10, System.getenv("A"));
        work.run();
        Thread thread = new Thread(work);
        thread.start();
        thread.join();
        var buffer = new WeakReference<>(ByteBuffer.allocateDirect(100));
        System.gc();
        try (var listener = new ServerSocket(8080); var in = new FileInputStream("/dev/null");
                var socket = new Socket(InetAddress.getLoopbackAddress(), listener.getLocalPort())) {
            System.out.println(socket.isConnected() + " " + in.read() + " " + buffer.get());
        }
    }
}

record Fresh00000000(int count, String text) implements Runnable {
    static int total;

    static synchronized int sum(int[] values, IntUnaryOperator function) {
        int sum = 0;
        for (int value : values)
            sum += switch (value % 3) { case 0 -> function.applyAsInt(value); case 1 -> value; default -> 1; };
        return sum;
    }

    @Override
    public void run() {
        for (int i = 0; i < 3; i++) {
            try {
                Number number = i == 1 ? (Number) Long.valueOf(i) : (Number) Integer.valueOf(i);
                total += sum(i < 2 ? new int[count] : null, value -> value + number.intValue());
            } catch (NullPointerException expected) {
                total += (expected.getMessage() + this + i).intern().length() + expected.getStackTrace().length;
            }
        }
    }
}
