import java.lang.foreign.Arena;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;

/** Calls sun.misc.Unsafe by name, since javac's warning about that class cannot be turned off. */
class UnsafeAttempts {
    static class Base {
        long count;
    }

    static class Sample extends Base {
        static final Object CONSTANT = new Object();
        static int total;
        boolean flag;
        String text = "text";
    }

    static final Object UNSAFE;

    static {
        try {
            Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
            field.setAccessible(true);
            UNSAFE = field.get(null);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    static Object call(String name, Object... arguments) throws Throwable {
        for (var method : UNSAFE.getClass().getMethods())
            if (method.getName().equals(name) && method.getParameterCount() == arguments.length)
                return method.invoke(UNSAFE, arguments);
        throw new NoSuchMethodException(name);
    }

    static long offset(Class<?> holder, String name) throws Throwable {
        Field field = holder.getDeclaredField(name);
        return (long) call(java.lang.reflect.Modifier.isStatic(field.getModifiers()) ? "staticFieldOffset" : "objectFieldOffset", field);
    }

    static long address(Buffer buffer) throws Throwable {
        return (long) call("getLong", buffer, offset(Buffer.class, "address"));
    }

    static Object attempt(String name) throws Throwable {
        long bytes = (int) call("arrayBaseOffset", byte[].class), objects = (int) call("arrayBaseOffset", Object[].class);
        long block = (long) call("allocateMemory", 16);
        switch (name) {
        case "past-array": return call("getLong", new byte[8], bytes + 1);
        case "array-length": return call("putInt", new byte[8], bytes - 4, 1 << 30);
        case "huge-offset": return call("getLong", new int[8], Long.MAX_VALUE);
        case "copy-past-array": return call("copyMemory", new byte[8], bytes, new byte[4], bytes, 8);
        case "header": return call("getInt", new Sample(), 4);
        case "reference-as-number": return call("getInt", new Sample(), offset(Sample.class, "text"));
        case "element-as-number": return call("putInt", new Object[1], objects, 1);
        case "number-as-reference": return call("getObject", new Sample(), offset(Base.class, "count"));
        case "bytes-as-reference": return call("getObject", new byte[8], bytes);
        case "wider-than-field": return call("getLong", new Sample(), offset(Sample.class, "flag"));
        case "wrong-field-type": return call("putObject", new Sample(), offset(Sample.class, "text"), 1);
        case "wrong-element-type": return call("putObject", new String[1], objects, 1);
        case "wrong-object": return call("getObject", "text", offset(Sample.class, "text"));
        case "static-final": return call("putObject", Sample.class, offset(Sample.class, "CONSTANT"), "other");
        case "jdk-reference": return call("getObject", MethodHandles.Lookup.class, offset(MethodHandles.Lookup.class, "IMPL_LOOKUP"));
        case "jdk-number": return call("putLong", ByteBuffer.allocateDirect(8), offset(Buffer.class, "address"), 8L);
        case "jdk-instance": return call("allocateInstance", Thread.class);
        case "wild-address": return call("getInt", 64L);
        case "past-block": return call("getLong", block + 9);
        case "fill-past-block": return call("setMemory", block, 17, (byte) 0);
        case "copy-past-block": return call("copyMemory", block, block + 8, 9);
        case "wild-free": return call("freeMemory", block + 8);
        case "after-free":
            call("putInt", block, 1);
            call("freeMemory", block);
            return call("getInt", block);
        case "closed-arena":
            long inArena;
            try (Arena arena = Arena.ofShared()) {
                inArena = address(arena.allocate(8).asByteBuffer());
            }
            return call("getInt", inArena);
        case "read-only-mapping":
            try (var channel = FileChannel.open(Files.writeString(Attempts.fresh(), "12345678"))) {
                return call("putInt", address(channel.map(FileChannel.MapMode.READ_ONLY, 0, 8)), 1);
            }
        case "hot-loop": return overrunWhenCompiled(bytes);
        case "free-while-in-use": return freeWhileInUse();
        case "churn":
            for (int i = 0; i < 300; i++)
                call("freeMemory", call("allocateMemory", 1 << 20));
            return true;
        case "leftovers":
            long seen = 0;
            for (int i = 0; i < 2000; i++) {
                long used = (long) call("allocateMemory", 64);
                seen |= (long) call("getLong", used + 32);
                call("setMemory", used, 64, (byte) 1);
                call("freeMemory", used);
            }
            return seen;
        case "string-value": return ((byte[]) call("getObject", "text", offset(String.class, "value"))).length;
        case "ordinary": return ordinary(block, bytes, objects);
        default: throw new IllegalArgumentException(name);
        }
    }

    static Object overrunWhenCompiled(long base) throws Throwable {
        MethodHandle get = MethodHandles.lookup().bind(UNSAFE, "getByte", MethodType.methodType(byte.class, Object.class, long.class));
        Object array = new byte[1 << 20];
        int sum = 0;
        for (long i = 0; i <= 1 << 20; i++)
            sum += (byte) get.invokeExact(array, base + i);
        return sum;
    }

    /** A block this large is unmapped when it is freed, so a write that came too late would end the server. */
    static Object freeWhileInUse() throws Throwable {
        int size = 40 << 20, refusals = 0;
        for (int round = 0; round < 5; round++) {
            long block = (long) call("allocateMemory", size);
            var started = new java.util.concurrent.CountDownLatch(1);
            var ending = new java.util.concurrent.CompletableFuture<Throwable>();
            Thread.ofPlatform().start(() -> {
                try {
                    for (;; started.countDown())
                        call("setMemory", block, size, (byte) 1);
                } catch (Throwable thrown) {
                    ending.complete(thrown.getCause());
                }
            });
            started.await();
            call("freeMemory", block);
            refusals += ending.get() instanceof SecurityException ? 1 : 0;
        }
        return refusals;
    }

    static Object ordinary(long block, long bytes, long objects) throws Throwable {
        Sample sample = (Sample) call("allocateInstance", Sample.class);
        call("getAndAddLong", sample, offset(Base.class, "count"), 2L);
        call("compareAndSwapObject", sample, offset(Sample.class, "text"), null, "new");
        call("putBoolean", sample, offset(Sample.class, "flag"), true);
        call("putIntVolatile", Sample.class, offset(Sample.class, "total"), 3);
        String[] texts = new String[2];
        call("putOrderedObject", texts, objects + 4, "second");
        call("putLong", block + 8, 4L);
        long grown = (long) call("reallocateMemory", block, 64);
        ByteBuffer buffer = ByteBuffer.allocateDirect(32), slice = buffer.slice(8, 8);
        call("copyMemory", grown + 8, address(slice), 8);
        byte[] copy = new byte[1];
        call("copyMemory", null, address(buffer) + 8, copy, bytes, 1);
        call("invokeCleaner", buffer);
        try (Arena arena = Arena.ofConfined()) {
            ByteBuffer inArena = arena.allocate(8).asByteBuffer();
            call("putByte", address(inArena), (byte) 5);
            return List.of(sample.count, sample.text, sample.flag, Sample.total, texts[1], copy[0], slice.get(0),
                    call("getLong", grown + 56), inArena.get(0), call("allocateInstance", ArrayList.class));
        }
    }
}
