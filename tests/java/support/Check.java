import java.lang.classfile.ClassBuilder;
import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.util.Objects;
import java.util.function.Consumer;

/** What the test programs share. A failed check throws; all that is printed must match HotSpot's output. */
final class Check {
    interface Action {
        void run() throws Throwable;
    }

    interface Query {
        Object get() throws Throwable;
    }

    /** Defines classes from bytes, and leaves all others to the application's loader. */
    static class Loader extends ClassLoader {
        Class<?> define(byte[] file) {
            return defineClass(null, file, 0, file.length);
        }

        Class<?> define(String name, Consumer<ClassBuilder> body) {
            return define(ClassFile.of().build(ClassDesc.of(name), body));
        }
    }

    private Check() {}

    /** A repeat count: enough to get code compiled, but few in a stress run. */
    static int rounds(int full) {
        return Boolean.getBoolean("small") ? Math.max(2, full / 1000) : full;
    }

    static void that(boolean condition) {
        equal(true, condition);
    }

    static void equal(Object expected, Object actual) {
        if (!Objects.deepEquals(expected, actual)) {
            throw new AssertionError("expected " + expected + " but got " + actual);
        }
    }

    static <T extends Throwable> T fails(Class<T> expected, Action action) {
        try {
            action.run();
        } catch (Throwable thrown) {
            if (thrown.getClass() == expected) {
                return expected.cast(thrown);
            }
            throw new AssertionError("expected " + expected.getName(), thrown);
        }
        throw new AssertionError("expected " + expected.getName() + " but nothing was thrown");
    }

    /** As `fails`, and the message must be HotSpot's too. */
    static void failsAlike(Class<? extends Throwable> expected, Action action) {
        System.out.println(fails(expected, action));
    }

    /** Prints the value, or the exception, for comparison with HotSpot. */
    static void show(Query query) {
        try {
            System.out.println(query.get());
        } catch (Throwable thrown) {
            System.out.println("threw " + thrown);
        }
    }

    static byte[] classFile(Class<?> type) throws java.io.IOException {
        try (var in = type.getResourceAsStream("/" + type.getName().replace('.', '/') + ".class")) {
            return in.readAllBytes();
        }
    }

    /** Collects until the condition holds, and fails if it never does. */
    static void collectUntil(java.util.function.BooleanSupplier condition) throws InterruptedException {
        for (int i = 0; i < 500 && !condition.getAsBoolean(); i++) {
            System.gc();
            Thread.sleep(i == 0 ? 0 : 10);
        }
        that(condition.getAsBoolean());
    }
}
