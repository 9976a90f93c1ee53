import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Monitors, waiting, interrupts, thread states and the end of the VM. */
public class Threads {
    static final Object LOCK = new Object();
    static int counter, guarded, turn;
    static volatile boolean stop, failed;

    static Thread start(Check.Action action) {
        Thread thread = new Thread(() -> {
            try {
                action.run();
            } catch (Throwable thrown) {
                failed = true;
                thrown.printStackTrace();
            }
        });
        thread.start();
        return thread;
    }

    static void await(Thread thread, Thread.State state) {
        while (thread.getState() != state) {
            Thread.yield();
        }
    }

    static void contention() throws Exception {
        int rounds = Check.rounds(50000);
        var atomic = new AtomicLong();
        var lock = new ReentrantLock();
        int hash = LOCK.hashCode();
        List<Thread> threads = new ArrayList<>();
        for (int t = 0; t < 4; t++) {
            threads.add(start(() -> {
                for (int i = 0; i < rounds; i++) {
                    synchronized (LOCK) {
                        synchronized (LOCK) {
                            counter++;
                        }
                    }
                    atomic.incrementAndGet();
                    lock.lock();
                    guarded++;
                    lock.unlock();
                }
            }));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        Check.that(counter == 4 * rounds && guarded == counter && atomic.get() == counter && hash == LOCK.hashCode());
    }

    static void takeTurns(int side) throws InterruptedException {
        for (int i = Check.rounds(2000); i > 0; i--) {
            synchronized (LOCK) {
                while (turn % 2 != side) {
                    LOCK.wait();
                }
                turn++;
                LOCK.notifyAll();
            }
        }
    }

    static void interrupts(Thread.State state, Check.Action blocking) throws Exception {
        Thread thread = start(() -> {
            Check.fails(InterruptedException.class, blocking);
            Check.that(!Thread.currentThread().isInterrupted());
        });
        await(thread, state);
        thread.interrupt();
        thread.join();
    }

    static void enter() {
        synchronized (LOCK) {
            counter++;
        }
    }

    static void lockMany(int depth) {
        Object fresh = new Object();
        synchronized (fresh) {
            int hash = fresh.hashCode();
            if (depth > 0) {
                lockMany(depth - 1);
            } else {
                System.gc();
            }
            Check.that(Thread.holdsLock(fresh) && hash == fresh.hashCode());
        }
    }

    public static void main(String[] args) throws Exception {
        contention();
        Thread other = start(() -> takeTurns(1));
        takeTurns(0);
        other.join();
        Check.equal(2 * Check.rounds(2000), turn);
        lockMany(100);

        interrupts(Thread.State.TIMED_WAITING, () -> Thread.sleep(100_000));
        interrupts(Thread.State.WAITING, () -> new ArrayBlockingQueue<>(1).take());
        interrupts(Thread.State.WAITING, () -> {
            synchronized (LOCK) {
                LOCK.wait();
            }
        });
        synchronized (LOCK) {
            other = start(Threads::enter);
            await(other, Thread.State.BLOCKED);
            Check.equal("enter", other.getStackTrace()[0].getMethodName());
        }
        other.join();
        Check.equal(Thread.State.TERMINATED, other.getState());
        Check.fails(IllegalThreadStateException.class, other::start);
        Check.failsAlike(IllegalMonitorStateException.class, LOCK::notify);
        Check.failsAlike(IllegalMonitorStateException.class, LOCK::wait);
        LockSupport.unpark(Thread.currentThread());
        LockSupport.park();

        Thread spinner = start(() -> {
            while (!stop) {
                counter++;
            }
        });
        System.gc();
        stop = true;
        spinner.join();
        Check.that(!failed);

        Thread.ofPlatform().daemon().start(() -> LockSupport.parkNanos(Long.MAX_VALUE));
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        Thread main = Thread.currentThread();
        start(() -> {
            main.join();
            System.out.println("outlived " + main.getName());
        });
    }
}
