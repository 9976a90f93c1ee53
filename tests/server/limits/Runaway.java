import java.io.FileInputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.Arena;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.FileChannel.MapMode;
import java.nio.channels.Pipe;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Takes more and more of what its first argument names. When that fails it says how, and keeps what it has. */
public class Runaway {
    interface Step {
        Object take(int number) throws Throwable;
    }

    static class Defined {}

    static class Finalized {
        final byte[] load = new byte[1000];

        @Override
        @SuppressWarnings("removal")
        protected void finalize() {
            stay();
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] file) {
            return defineClass(null, file, 0, file.length);
        }
    }

    static final List<Object> kept = new ArrayList<>();
    static final byte[] BLOCK = new byte[1 << 18];
    static byte[] spare = new byte[1 << 20];

    public static void main(String[] args) throws Throwable {
        Step step = step(args[0]);
        int count = 0;
        try {
            for (;; count++)
                kept.add(step.take(count));
        } catch (OutOfMemoryError | IOException refusal) {
            spare = null;
            System.out.print("refused after ");
            System.out.print(count);
            System.out.print(": ");
            System.out.println(refusal);
            if (args.length > 1)
                throw refusal;
        }
        stay();
    }

    static void stay() {
        for (;;)
            LockSupport.park();
    }

    static Step step(String kind) throws Exception {
        byte[] file = Runaway.class.getResourceAsStream("Runaway$Defined.class").readAllBytes();
        return switch (kind) {
        case "arrays" -> _ -> BLOCK.clone();
        case "objects" -> _ -> new Object[] {new int[3], new Object()};
        case "direct-buffers" -> _ -> ByteBuffer.allocateDirect(BLOCK.length).put(BLOCK);
        case "small-direct-buffers" -> _ -> ByteBuffer.allocateDirect(1);
        case "unsafe" -> unsafe(BLOCK.length);
        case "small-unsafe" -> unsafe(1);
        case "arenas" -> _ -> Arena.ofShared().allocate(BLOCK.length).fill((byte) 1);
        case "global-arena" -> _ -> Arena.global().allocate(100).fill((byte) 1) == null;
        case "mappings" -> number -> map(number, MapMode.READ_WRITE);
        case "private-mappings" -> number -> map(number, MapMode.PRIVATE);
        case "deflaters" -> _ -> deflate(new Deflater());
        case "inflaters" -> inflaters();
        case "classes" -> _ -> new Loader().define(file);
        case "distinct-classes" -> number -> new Loader().define(rename(file, number));
        case "hidden-classes" -> _ -> MethodHandles.lookup().defineHiddenClass(file, true).lookupClass();
        case "interned-strings" -> number -> Integer.toString(number).intern();
        case "threads" -> _ -> startAtDepth(0);
        case "stacks" -> _ -> startAtDepth(4000);
        case "one-stack" -> _ -> fillOneStack();
        case "virtual-threads" -> _ -> {
            try {
                return Thread.startVirtualThread(Runaway::stay);
            } catch (RejectedExecutionException full) {
                // ForkJoinPool swallows the error if it cannot grow a queue, and says this once the queue is full.
                throw new OutOfMemoryError(full.getMessage());
            }
        };
        case "finalizers" -> _ -> {
            for (int i = 0; i < 100; i++)
                new Finalized();
            return null;
        };
        case "files" -> _ -> new FileInputStream("/dev/null");
        case "sockets" -> _ -> SocketChannel.open();
        case "pipes" -> _ -> Pipe.open();
        case "folders" -> _ -> Files.newDirectoryStream(Path.of("."));
        case "watchers" -> _ -> Path.of(".").getFileSystem().newWatchService();
        default -> throw new IllegalArgumentException(kind);
        };
    }

    static Step unsafe(long bytes) throws Exception {
        Class<?> type = Class.forName("sun.misc.Unsafe");
        Field field = type.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Method allocate = type.getMethod("allocateMemory", long.class);
        Method set = type.getMethod("setMemory", long.class, long.class, byte.class);
        var lookup = MethodHandles.lookup();
        var allocator = lookup.unreflect(allocate).bindTo(field.get(null));
        var setter = lookup.unreflect(set).bindTo(field.get(null));
        return _ -> {
            setter.invokeExact((long) allocator.invokeExact(bytes), bytes, (byte) 1);
            return null;
        };
    }

    static Object map(int number, MapMode mode) throws IOException {
        try (FileChannel channel = new RandomAccessFile("mapped", "rw").getChannel()) {
            return channel.map(mode, (long) number * BLOCK.length, BLOCK.length).put(BLOCK);
        }
    }

    static byte[] packed = new byte[1000];

    static Deflater deflate(Deflater deflater) {
        deflater.setInput(BLOCK);
        deflater.deflate(packed, 0, packed.length, Deflater.SYNC_FLUSH);
        return deflater;
    }

    static Step inflaters() {
        deflate(new Deflater());
        return _ -> {
            Inflater inflater = new Inflater();
            inflater.setInput(packed);
            inflater.inflate(BLOCK, 0, 1 << 16);
            return inflater;
        };
    }

    static byte[] rename(byte[] file, int number) {
        var latin = java.nio.charset.StandardCharsets.ISO_8859_1;
        String name = "D" + Integer.toString(100_000_000 + number).substring(3);
        return new String(file, latin).replace("Defined", name).getBytes(latin);
    }

    static long descend(int depth, Runnable atBottom) {
        if (depth == 0) {
            atBottom.run();
            return 0;
        }
        return descend(depth - 1, atBottom) + depth;
    }

    static Thread startAtDepth(int depth) throws InterruptedException {
        CountDownLatch arrived = new CountDownLatch(1);
        Runnable atBottom = () -> {
            arrived.countDown();
            stay();
        };
        Thread thread = new Thread(() -> {
            try {
                descend(depth, atBottom);
            } catch (OutOfMemoryError refusal) {
                atBottom.run();
            }
        });
        thread.start();
        arrived.await();
        return thread;
    }

    static Object fillOneStack() throws Throwable {
        Throwable[] thrown = {null};
        Thread thread = new Thread(null, () -> {
            try {
                descend(-1, null);
            } catch (Throwable refusal) {
                thrown[0] = refusal;
            }
        }, "deep", 1 << 30);
        thread.start();
        thread.join();
        throw thrown[0];
    }
}
