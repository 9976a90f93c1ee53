import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;

/** Once the file "go" exists, it causes the fault that its argument names. The library is faulty.c. */
@SuppressWarnings("restricted")
public class Faulty {
    static native void fault(int kind);

    static final Object UNSAFE = unsafe();
    static final java.lang.invoke.MethodHandle GET = getter();

    static Object unsafe() {
        try {
            var field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
            field.setAccessible(true);
            return field.get(null);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static java.lang.invoke.MethodHandle getter() {
        try {
            var method = UNSAFE.getClass().getMethod("getLong", long.class);
            return java.lang.invoke.MethodHandles.lookup().unreflect(method).bindTo(UNSAFE);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static long read(long address) throws Throwable {
        return (long) GET.invokeExact(address);
    }

    public static void main(String[] args) throws Throwable {
        System.load(Path.of("libfaulty.so").toAbsolutePath().toString());
        while (!Files.exists(Path.of("go")))
            Thread.sleep(10);
        try {
            switch (args[0]) {
            case "unsafe" -> read(8);
            case "compiled-unsafe" -> {
                long good = java.lang.foreign.Arena.global().allocate(8).address(), sum = 0;
                for (long left = 50_000_000; ; left--)
                    sum += read(good & ~left >> 63);
            }
            case "downcall" -> Linker.nativeLinker()
                .downcallHandle(SymbolLookup.loaderLookup().findOrThrow("write_to_null"), FunctionDescriptor.ofVoid())
                .invokeExact();
            default -> fault(java.util.List.of("null", "divide", "recursion", "abort").indexOf(args[0]));
            }
        } finally {
            System.out.println("went on");
        }
    }
}
