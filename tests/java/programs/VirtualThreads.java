import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** With two carriers, virtual threads must unmount wherever they wait, and keep their frames and locks meanwhile. */
// options: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2
public class VirtualThreads {
    static final ScopedValue<String> NAME = ScopedValue.newInstance();

    interface Task {
        void run(int number) throws Exception;
    }

    static List<Thread> start(int count, Task task) {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            int number = i;
            threads.add(Thread.startVirtualThread(() -> {
                try {
                    task.run(number);
                } catch (Exception | Error e) {
                    e.printStackTrace();
                    System.exit(1);
                }
            }));
        }
        return threads;
    }

    static void join(List<Thread> threads) throws InterruptedException {
        for (Thread thread : threads) {
            thread.join();
        }
    }

    static void await(List<Thread> threads, Thread.State state) throws InterruptedException {
        for (Thread thread : threads) {
            while (thread.getState() != state) {
                Thread.sleep(1);
            }
        }
    }

    static long descend(int depth, long wide, String text) {
        int[] own = {depth};
        if (depth == 0) {
            Thread.yield();
            return wide + text.length();
        }
        long below = descend(depth - 1, wide + depth, "level " + depth);
        Check.equal(depth, own[0]);
        return below + text.length();
    }

    static void keepsFrames() throws InterruptedException {
        long expected = descend(30, 1L << 40, "top");
        join(start(8, number -> ScopedValue.where(NAME, "thread " + number).run(() -> {
            for (int i = Check.rounds(2000); i > 0; i--) {
                Check.equal(expected, descend(30, 1L << 40, "top"));
                Check.equal("thread " + number, NAME.get());
            }
        })));
    }

    static void unmountsHoldingLocks() throws InterruptedException {
        CountDownLatch all = new CountDownLatch(20);
        join(start(20, number -> {
            Object lock = new Object();
            synchronized (lock) {
                synchronized (lock) {
                    all.countDown();
                    all.await();
                }
                Check.that(Thread.holdsLock(lock));
            }
            Check.that(!Thread.holdsLock(lock));
        }));
    }

    static int total;

    static synchronized void addSlowly() {
        int before = total;
        Thread.yield();
        total = before + 1;
    }

    static void unmountsEntering() throws InterruptedException {
        int rounds = Check.rounds(4000);
        List<Thread> threads;
        synchronized (VirtualThreads.class) {
            threads = start(20, number -> {
                for (int i = 0; i < rounds; i++) {
                    addSlowly();
                    synchronized (VirtualThreads.class) {
                        total++;
                    }
                }
            });
            await(threads, Thread.State.BLOCKED);
        }
        for (int i = 0; i < rounds; i++) {
            addSlowly();
        }
        join(threads);
        Check.equal(41 * rounds, total);
    }

    static void unmountsWaiting() throws InterruptedException {
        Object lock = new Object();
        AtomicInteger interrupted = new AtomicInteger();
        List<Thread> threads = start(20, number -> {
            synchronized (lock) {
                lock.wait(1);
                try {
                    lock.wait();
                } catch (InterruptedException e) {
                    Check.that(Thread.holdsLock(lock) && !Thread.currentThread().isInterrupted());
                    interrupted.incrementAndGet();
                }
            }
        });
        await(threads, Thread.State.WAITING);
        System.gc();
        threads.get(3).interrupt();
        threads.get(3).join();
        synchronized (lock) {
            lock.notifyAll();
            await(threads.subList(4, 20), Thread.State.BLOCKED);
        }
        join(threads);
        Check.equal(1, interrupted.get());
    }

    static final class Pinning {
        static final String DONE;

        static {
            LockSupport.parkNanos(Duration.ofMillis(2).toNanos());
            DONE = "parked in an initialiser";
        }
    }

    static void printTrace(StackTraceElement[] trace) {
        System.out.println(Arrays.stream(trace).map(StackTraceElement::getMethodName).toList());
    }

    public static void main(String[] args) throws Exception {
        keepsFrames();
        unmountsHoldingLocks();
        unmountsEntering();
        unmountsWaiting();
        join(start(1, number -> System.out.println(Pinning.DONE)));
        join(start(1, number -> printTrace(new Throwable().getStackTrace())));

        List<Thread> parked = start(Check.rounds(50_000), number -> LockSupport.park());
        await(parked, Thread.State.WAITING);
        printTrace(parked.getFirst().getStackTrace());
        parked.forEach(LockSupport::unpark);
        join(parked);
    }
}
