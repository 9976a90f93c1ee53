import static java.lang.constant.ConstantDescs.CD_int;

import java.io.IOException;
import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;

/** Loads for collector.py. Arguments: the load, the MiB to keep live, the seconds to measure for, and "stay" to idle. */
public class Collecting {
    static final long TICK_NANOS = 1_000_000;
    static final LongAdder steps = new LongAdder();
    static volatile boolean stops;
    static volatile Object sink, kept;

    record Item(long key, byte[] body, int[] tags) {
        static final int BYTES = 320; // with its place in a map

        static Item of(long key) {
            return new Item(key, new byte[128 + (int) (key * 31 % 96)], new int[4]);
        }
    }

    record Tree(Tree left, Tree right) {
        static Tree of(int depth) {
            return depth == 0 ? new Tree(null, null) : new Tree(of(depth - 1), of(depth - 1));
        }
    }

    record Link(Link next, Tree tree) {}

    static Map<Long, Item> filledMap(int mebibytes) {
        int count = (int) (((long) mebibytes << 20) / Item.BYTES);
        Map<Long, Item> map = HashMap.newHashMap(count);
        for (long key = 0; key < count; key++)
            map.put(key, Item.of(key));
        return map;
    }

    static int serve(Map<Long, Item> map, SplittableRandom random) {
        Item item = map.get(random.nextLong(Math.min(map.size(), 1000)));
        Map<String, String> headers = new HashMap<>();
        for (int i = 0; i < 6; i++)
            headers.put("header" + i, "value" + item.key());
        List<byte[]> parts = new ArrayList<>();
        for (int i = 0; i < 4; i++)
            parts.add(Arrays.copyOf(item.body(), 512));
        if (random.nextInt(1024) == 0)
            sink = List.of(headers, parts);
        return headers.size() + parts.size();
    }

    /** Each step replaces a random entry, and makes four times as much garbage that dies at once. */
    static Consumer<SplittableRandom> cache(int mebibytes) {
        Map<Long, Item> map = filledMap(mebibytes);
        int count = map.size();
        return random -> {
            long key = random.nextLong(count);
            map.remove(key);
            map.put(key, Item.of(key));
            sink = new byte[4 * Item.BYTES];
        };
    }

    /** Lookups that relink old entries, and one replacement in 16. */
    static Consumer<SplittableRandom> recent(int mebibytes) {
        Map<Long, Item> map = new LinkedHashMap<>(16, 0.75f, true);
        int count = (int) (((long) mebibytes << 20) / Item.BYTES);
        for (long key = 0; key < count; key++)
            map.put(key, Item.of(key));
        return random -> {
            Long key = random.nextLong(count);
            sink = random.nextInt(16) == 0 ? map.put(key, Item.of(key)) : map.get(key);
        };
    }

    static Consumer<SplittableRandom> requests(int mebibytes) {
        Map<Long, Item> map = filledMap(mebibytes);
        return random -> serve(map, random);
    }

    /** Lists of 4 MiB, with a small tree at each link. Each step builds one anew, among four times as much garbage. */
    static Consumer<SplittableRandom> linked(int mebibytes) {
        Link[] lists = new Link[Math.max(mebibytes / 4, 1)];
        Arrays.setAll(lists, _ -> list());
        return random -> lists[random.nextInt(lists.length)] = list();
    }

    static Link list() {
        Link list = null;
        for (int i = 0; i < 16384; i++) {
            list = new Link(list, Tree.of(3));
            sink = Tree.of(5);
        }
        return list;
    }

    /** Trees of up to 64 MiB, which outlive a small eden and then die whole. */
    static Consumer<SplittableRandom> trees(int mebibytes) {
        Map<Long, Item> map = filledMap(mebibytes);
        return random -> sink = List.of(map, Tree.of(14 + random.nextInt(8)));
    }

    /** Arrays of up to 8 MiB, each written once through. One in four is kept. */
    static Consumer<SplittableRandom> arrays(int mebibytes) {
        long[][] ring = new long[Math.max(mebibytes / 4, 1)][];
        Arrays.setAll(ring, _ -> new long[1 << 19]);
        return random -> {
            long[] array = new long[1 + random.nextInt(1 << 20)];
            for (int i = 0; i < array.length; i += 8)
                array[i] = i;
            sink = array;
            if (random.nextInt(4) == 0)
                ring[random.nextInt(ring.length)] = array;
        };
    }

    static final class Finalizable {
        final byte[] body = new byte[100];

        @Override
        @SuppressWarnings("removal")
        protected void finalize() {
            sink = body;
        }
    }

    static final class Loader extends ClassLoader {
        static final int MARK = 0x41424344;
        static final byte[] MODEL = ClassFile.of().build(ClassDesc.of("Made"), type -> type.withMethodBody(
                "get", MethodTypeDesc.of(CD_int), ClassFile.ACC_STATIC, code -> code.loadConstant(MARK).ireturn()));
        static final int MARK_AT = new String(MODEL, StandardCharsets.ISO_8859_1).indexOf("ABCD");

        Class<?> define(int value) {
            return defineClass(null, ByteBuffer.wrap(MODEL.clone()).putInt(MARK_AT, value).array(), 0, MODEL.length);
        }
    }

    /** Keeps 1,024 objects for each MiB, and replaces one at each step. */
    static Consumer<SplittableRandom> replacing(int mebibytes, Function<SplittableRandom, Object> maker) {
        Object[] kept = new Object[mebibytes << 10];
        return random -> {
            kept[random.nextInt(kept.length)] = maker.apply(random);
            sink = new byte[1024];
        };
    }

    /** Requests, while 200 virtual threads for each MiB wait in monitors of their own. */
    static Consumer<SplittableRandom> waiters(int mebibytes) {
        Object[] locks = new Object[200 * mebibytes];
        Arrays.setAll(locks, _ -> new Object());
        for (Object lock : locks)
            Thread.startVirtualThread(() -> {
                synchronized (lock) {
                    try {
                        lock.wait();
                    } catch (InterruptedException unexpected) {
                        throw new AssertionError(unexpected);
                    }
                }
            });
        return requests(1);
    }

    /** Parks a million virtual threads, and prints the resident MiB. */
    static void park() throws InterruptedException, IOException {
        Thread[] threads = new Thread[1_000_000];
        CountDownLatch started = new CountDownLatch(threads.length);
        Arrays.setAll(threads, _ -> Thread.startVirtualThread(() -> {
            started.countDown();
            while (!stops)
                LockSupport.park();
        }));
        started.await();
        Thread.sleep(500);
        for (String line : Files.readAllLines(Path.of("/proc/self/status")))
            if (line.startsWith("VmRSS:"))
                System.out.println("RESULT " + Long.parseLong(line.replaceAll("\\D", "")) / 1024);
        sink = threads;
    }

    static void repeat(Consumer<SplittableRandom> step, long seed, boolean naps) {
        SplittableRandom random = new SplittableRandom(seed);
        while (!stops) {
            step.accept(random);
            steps.increment();
            if (naps)
                LockSupport.parkNanos(random.nextLong(200 * TICK_NANOS));
        }
    }

    /** Wakes every millisecond to make an object. A tick that it missed counts with the time that it had to wait. */
    static long[] stalls(int seconds) {
        long[] stalls = new long[seconds * 1000];
        long start = System.nanoTime();
        for (int i = 0; i < stalls.length; i++) {
            long due = start + (i + 1) * TICK_NANOS;
            for (long now; (now = System.nanoTime()) < due;)
                LockSupport.parkNanos(due - now);
            sink = new byte[64];
            stalls[i] = System.nanoTime() - due;
        }
        Arrays.sort(stalls);
        return stalls;
    }

    public static void main(String[] args) throws InterruptedException, IOException {
        if (args[0].equals("parked")) {
            park();
            return;
        }
        int mebibytes = Integer.parseInt(args[1]), seconds = Integer.parseInt(args[2]);
        Consumer<SplittableRandom> step = switch (args[0]) {
            case "cache" -> cache(mebibytes);
            case "requests", "threads" -> requests(mebibytes);
            case "recent" -> recent(mebibytes);
            case "linked" -> linked(mebibytes);
            case "trees" -> trees(mebibytes);
            case "arrays" -> arrays(mebibytes);
            case "finalizers" -> replacing(mebibytes, _ -> new Finalizable());
            case "classes" -> replacing(mebibytes, random -> new Loader().define(random.nextInt()));
            case "waiters" -> waiters(mebibytes);
            case "spin" -> SplittableRandom::nextLong;
            case "compact" -> {
                Consumer<SplittableRandom> churn = cache(mebibytes);
                yield random -> {
                    for (int i = 0; i < 1000; i++)
                        churn.accept(random);
                    System.gc();
                };
            }
            default -> throw new IllegalArgumentException(args[0]);
        };
        int threads = args[0].equals("threads") ? 1000 : 1; // all but the first mostly wait
        for (int i = 0; i < threads; i++) {
            long seed = i;
            Thread.ofPlatform().daemon().start(() -> repeat(step, seed, seed > 0));
        }
        stalls(Math.max(seconds / 3, 1));
        System.out.println("MEASURING");
        long before = steps.sum(), start = System.nanoTime();
        long[] stalls = stalls(seconds);
        double rate = (steps.sum() - before) * 1e9 / (System.nanoTime() - start);
        stops = true;
        System.out.println("RESULT " + rate + " " + stalls[stalls.length / 100 * 99] / 1e6 + " "
                + stalls[stalls.length - 1] / 1e6);
        kept = step;
        if (args.length > 3)
            Thread.currentThread().join();
    }
}
