// options: --enable-native-access=ALL-UNNAMED
// skip: stress-gc
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.Arrays;
import java.util.Random;

/** Calls to and from the C library through the foreign function API, and native memory. */
@SuppressWarnings("restricted")
public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();

    static MethodHandle function(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow(name), type, options);
    }

    static int compare(MemorySegment left, MemorySegment right) {
        return Integer.compare(left.get(JAVA_INT, 0), right.get(JAVA_INT, 0));
    }

    static MemorySegment onForeignThread(MemorySegment argument) {
        System.out.println("attached: " + Thread.currentThread().isDaemon() + " " + argument.address());
        return MemorySegment.ofAddress(argument.address() + 1);
    }

    static MemorySegment upcall(String name, FunctionDescriptor type, Arena arena) throws Exception {
        return LINKER.upcallStub(MethodHandles.lookup().findStatic(Foreign.class, name, type.toMethodType()), type, arena);
    }

    static void downcalls(Arena arena) throws Throwable {
        FunctionDescriptor strlen = FunctionDescriptor.of(JAVA_LONG, ADDRESS);
        System.out.println(function("strlen", strlen).invoke(arena.allocateFrom("hello")));
        System.out.println(function("strlen", strlen, Linker.Option.critical(true))
            .invoke(MemorySegment.ofArray(new byte[] {1, 2, 3, 4, 0}).asSlice(1)));

        MemorySegment text = arena.allocate(64);
        function("sprintf", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, JAVA_INT, JAVA_DOUBLE),
            Linker.Option.firstVariadicArg(2)).invoke(text, arena.allocateFrom("%d %.2f"), -7, 2.5);
        System.out.println(text.getString(0));

        MemorySegment quotient = (MemorySegment) function("div",
            FunctionDescriptor.of(MemoryLayout.structLayout(JAVA_INT, JAVA_INT), JAVA_INT, JAVA_INT)).invoke(arena, 17, 5);
        System.out.println(Arrays.toString(quotient.toArray(JAVA_INT)));

        MemorySegment state = arena.allocate(Linker.Option.captureStateLayout());
        Object result = function("close", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno"))
            .invoke(state, -1);
        System.out.println(result + " " + state.get(JAVA_INT, 0));
    }

    static void upcalls(Arena arena) throws Throwable {
        AddressLayout pointer = ADDRESS.withTargetLayout(JAVA_INT);
        MemorySegment numbers = arena.allocateFrom(JAVA_INT, 5, -1, 9, 3);
        function("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS))
            .invoke(numbers, 4, 4, upcall("compare", FunctionDescriptor.of(JAVA_INT, pointer, pointer), arena));
        System.out.println(Arrays.toString(numbers.toArray(JAVA_INT)));

        MemorySegment word = arena.allocate(JAVA_LONG);
        function("pthread_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG))
            .invoke(word, 0, upcall("onForeignThread", FunctionDescriptor.of(ADDRESS, ADDRESS), arena), 41);
        function("pthread_join", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, ADDRESS)).invoke(word.get(JAVA_LONG, 0), word);
        System.out.println(word.get(JAVA_LONG, 0));
    }

    static void fill(MemorySegment segment, int seed) {
        for (long i = 0; i < segment.byteSize(); i++)
            segment.set(JAVA_BYTE, i, (byte) (seed + i & 0x3f));
    }

    static Object sample(MemoryLayout layout, int seed, Arena arena) {
        MemorySegment segment = arena.allocate(layout);
        fill(segment, seed);
        return layout instanceof ValueLayout value ? value.varHandle().get(segment, 0L) : segment;
    }

    static void checkSame(Object expected, Object actual) {
        Check.that(expected instanceof MemorySegment segment ? segment.mismatch((MemorySegment) actual) < 0
            : expected.equals(actual));
    }

    static Object answer(Object result, Object[] expected, Object[] actual) {
        for (int i = 0; i < expected.length; i++)
            checkSame(expected[i], actual[i]);
        return result;
    }

    /** Random signatures go down and straight up again, through registers, the stack and memory. */
    static void roundTrips(Arena arena) throws Throwable {
        MemoryLayout[] layouts = {JAVA_BYTE, JAVA_SHORT, JAVA_CHAR, JAVA_INT, JAVA_LONG, JAVA_FLOAT, JAVA_DOUBLE,
            MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG), MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_LONG),
            MemoryLayout.structLayout(JAVA_LONG, JAVA_DOUBLE), MemoryLayout.structLayout(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT),
            MemoryLayout.structLayout(JAVA_BYTE, JAVA_BYTE, JAVA_BYTE), MemoryLayout.unionLayout(JAVA_DOUBLE, JAVA_LONG),
            MemoryLayout.structLayout(MemoryLayout.sequenceLayout(5, JAVA_LONG))};
        MethodHandle answer = MethodHandles.lookup().findStatic(Foreign.class, "answer",
            MethodType.methodType(Object.class, Object.class, Object[].class, Object[].class));
        Random random = new Random(1);
        for (int round = 0; round < layouts.length + Check.rounds(42) - 2; round++) {
            MemoryLayout[] parameters = new MemoryLayout[random.nextInt(20)];
            Arrays.setAll(parameters, _ -> layouts[random.nextInt(layouts.length)]);
            FunctionDescriptor type = FunctionDescriptor.of(layouts[round % layouts.length], parameters);
            Object result = sample(type.returnLayout().orElseThrow(), round, arena);
            Object[] arguments = new Object[parameters.length];
            Arrays.setAll(arguments, i -> sample(parameters[i], i, arena));
            MethodHandle target = MethodHandles.insertArguments(answer, 0, result, arguments)
                .asCollector(Object[].class, arguments.length).asType(type.toMethodType());
            MethodHandle call = LINKER.downcallHandle(LINKER.upcallStub(target, type, arena), type);
            checkSame(result, (result instanceof MemorySegment ? call.bindTo(arena) : call).invokeWithArguments(arguments));
        }
    }

    static final MethodHandle LDIV = function("ldiv",
        FunctionDescriptor.of(MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG), JAVA_LONG, JAVA_LONG));
    static final MethodHandle LDEXP = function("ldexp", FunctionDescriptor.of(JAVA_DOUBLE, JAVA_DOUBLE, JAVA_INT));

    static void hotCalls(Arena arena) throws Throwable {
        SegmentAllocator reused = SegmentAllocator.prefixAllocator(arena.allocate(JAVA_LONG, 2));
        for (int i = 0, end = Check.rounds(100_000); i < end; i++) {
            MemorySegment result = (MemorySegment) LDIV.invokeExact(reused, (long) i, 7L);
            Check.that(result.get(JAVA_LONG, 0) == i / 7 && result.get(JAVA_LONG, 8) == i % 7);
            Check.that((double) LDEXP.invokeExact((double) i, 3) == i * 8.0);
        }
    }

    /** A compiled loop that has no other reason to look at its segment again still sees it closed. */
    static void closeUnderALoop() throws InterruptedException {
        Arena arena = Arena.ofShared();
        MemorySegment segment = arena.allocate(1 << 20);
        Thread writer = Thread.ofPlatform().start(() -> Check.fails(IllegalStateException.class, () -> {
            for (long i = 0; ; i++) {
                segment.set(JAVA_BYTE, i & 0xfffff, (byte) i);
            }
        }));
        Thread.sleep(200);
        arena.close();
        writer.join();
    }

    public static void main(String[] args) throws Throwable {
        closeUnderALoop();
        MemorySegment large;
        try (Arena arena = Arena.ofShared()) {
            downcalls(arena);
            upcalls(arena);
            roundTrips(arena);
            hotCalls(arena);
            large = arena.allocate(3 << 20).fill((byte) 1);
            large.set(JAVA_BYTE, (2 << 20) - 1, (byte) 2);
            MemorySegment.copy(large, 0, large, 1, large.byteSize() - 1);
            System.out.println(large.mismatch(arena.allocate(3 << 20).fill((byte) 1)));
        }
        try {
            large.get(JAVA_BYTE, 0);
        } catch (IllegalStateException e) {
            System.out.println(e);
        }
    }
}
