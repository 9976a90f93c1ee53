import java.util.List;

/** Handlers, finally blocks, stack traces and the messages of the exceptions that the VM throws. */
// exit: 1
public class Exceptions {
    static int zero;
    static final Object LOCK = new Object();

    static int fault(int kind, int[] array, Object object) {
        return switch (kind) {
            case 0 -> 1 / zero;
            case 1 -> (int) (1L % zero);
            case 2 -> array[array.length];
            case 3 -> ((String) object).length();
            case 4 -> ((int[]) null).length;
            case 5 -> throw new IllegalStateException();
            default -> kind;
        };
    }

    static long catches(int kind) {
        long progress = 1;
        double kept = kind * 0.5;
        try {
            try {
                progress = 2;
                synchronized (LOCK) {
                    progress += fault(kind, new int[1], LOCK);
                }
            } catch (ArithmeticException | ClassCastException e) {
                progress *= 10;
            } finally {
                progress += 100;
            }
        } catch (IndexOutOfBoundsException e) {
            progress += 1000;
        } catch (RuntimeException e) {
            progress += 2000;
        }
        Check.that(!Thread.holdsLock(LOCK));
        return progress + (long) kept;
    }

    static synchronized void nested(int depth) {
        if (depth == 0) {
            throw new IllegalStateException("innermost");
        }
        nested(depth - 1);
    }

    static final RuntimeException[] KINDS = {
        new IllegalStateException(), new NumberFormatException(), new IllegalArgumentException(), new ArithmeticException(),
    };

    /** One call meets each class of exception again and again, at times with a lock to release on the way. */
    static int sortOut(int kind, int depth) {
        if (depth == 0)
            throw KINDS[kind];
        try {
            return depth == 2 && kind > 1 ? sortOutLocked(kind) : sortOut(kind, depth - 1);
        } catch (NumberFormatException e) {
            return 10 + depth;
        } catch (IllegalArgumentException e) {
            if (depth < 3)
                throw e;
            return 20 + depth;
        }
    }

    static synchronized int sortOutLocked(int kind) {
        return sortOut(kind, 1);
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0, end = 4 + Check.rounds(40000); i < end; i++) {
            try {
                Check.equal(i % 4 == 1 ? 11 : 23, sortOut(i % 4, 4));
                Check.that(i % 4 == 1 || i % 4 == 2);
            } catch (IllegalStateException | ArithmeticException e) {
                Check.that(e == KINDS[i % 4]);
            }
        }
        long[] expected = {120, 120, 1103, 121, 2104, 2104, 111};
        for (int i = 0, end = 7 + Check.rounds(20000); i < end; i++) {
            Check.that(expected[i % 7] == catches(i % 7));
        }
        for (int i = Check.rounds(5000); i > 0; i--) {
            StackTraceElement[] trace = Check.fails(IllegalStateException.class, () -> nested(2)).getStackTrace();
            Check.that(trace.length == 6 && trace[0].getLineNumber() + 2 == trace[1].getLineNumber());
        }
        Check.that(!Thread.holdsLock(Exceptions.class));
        Check.failsAlike(ArithmeticException.class, () -> zero /= zero);
        Check.failsAlike(ClassCastException.class, () -> ((String) LOCK).length());
        Check.failsAlike(ClassCastException.class, () -> ((Exceptions) (Object) new int[0]).hashCode());
        Check.fails(NullPointerException.class, () -> {
            throw null;
        });
        Check.fails(IllegalStateException.class, () -> {
            AutoCloseable resource = () -> Integer.parseInt("suppressed");
            try (resource) {
                List.of(1).forEach(Exceptions::nested);
            }
        }).printStackTrace(System.out);
        System.out.println(StackWalker.getInstance().walk(frames -> frames.map(Object::toString).toList()).toString());

        Thread thread = new Thread(() -> nested(0), "worker");
        thread.setUncaughtExceptionHandler((dead, thrown) -> System.out.println(dead.getName() + " " + thrown));
        thread.start();
        thread.join();
        System.setErr(System.out);
        throw new Exception("uncaught", new Error("cause"));
    }
}
