// options: --enable-native-access=ALL-UNNAMED
// skip: stress-gc
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.Arrays;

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
