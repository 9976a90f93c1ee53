import java.lang.reflect.InvocationTargetException;

/** A full stack throws, releases its locks, and can be filled again. */
// skip: stress-gc
// options: -XX:-PrintWarnings
public class StackOverflow {
    static int depth;

    static int plain(int n) {
        depth++;
        return plain(n + 1) + 1;
    }

    static synchronized long locked(long a, double b, Object c) {
        synchronized (c) {
            return locked(a + 1, b * 2, c) + a;
        }
    }

    static void reflective() throws Throwable {
        try {
            StackOverflow.class.getDeclaredMethod("reflective").invoke(null);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    static int recovers() {
        try {
            return recovers() + 1;
        } catch (StackOverflowError e) {
            return plainDepth(20);
        }
    }

    static int plainDepth(int n) {
        return n == 0 ? 0 : plainDepth(n - 1) + 1;
    }

    static void overflows() {
        Object lock = new Object();
        for (int i = 0; i < 5; i++) {
            depth = 0;
            var trace = Check.fails(StackOverflowError.class, () -> plain(0)).getStackTrace();
            Check.that(depth > 1024);
            Check.equal(1024, trace.length);
            Check.equal("plain", trace[500].getMethodName());
            Check.fails(StackOverflowError.class, () -> locked(0, 1, lock));
            Check.that(!Thread.holdsLock(lock) && !Thread.holdsLock(StackOverflow.class));
            Check.that(recovers() > 1000);
        }
        Check.fails(StackOverflowError.class, StackOverflow::reflective);
        System.out.println("overflowed in " + Thread.currentThread().getName());
    }

    static final java.util.concurrent.locks.ReentrantLock LOCK = new java.util.concurrent.locks.ReentrantLock();

    /** Locks and unlocks at every depth near the limit. A lock that is taken must have its owner. */
    static void lockNearTheLimit() {
        try {
            lockNearTheLimit();
        } catch (StackOverflowError e) {
            LOCK.lock();
            LOCK.unlock();
        }
    }

    public static void main(String[] args) throws Exception {
        LOCK.lock();
        LOCK.unlock();
        lockNearTheLimit();
        Check.equal(LOCK.isLocked(), LOCK.isHeldByCurrentThread());
        overflows();
        Thread small = new Thread(null, StackOverflow::overflows, "a small stack", 400 << 10);
        small.start();
        small.join();
        Thread large = new Thread(null, () -> System.out.println(plainDepth(200_000)), "a large stack", 64 << 20);
        large.start();
        large.join();
    }
}
