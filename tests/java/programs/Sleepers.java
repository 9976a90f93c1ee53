import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Semaphore;

/** Threads sleep through many collections with the only reference to an object in a frame, and then swap it for more. */
// options: -Xmx24m
public class Sleepers {
    static final int THREADS = 12, ROUNDS = 100 + Check.rounds(2_000);
    static final Semaphore done = new Semaphore(0);
    static volatile boolean stops;
    static volatile Object sink;

    static int[] filled(int value) {
        int[] array = new int[20];
        Arrays.fill(array, value);
        return array;
    }

    static void sleepAndSwap(Semaphore alarm) {
        int[] first = filled(-1);
        for (int round = 0; !stops; round++) {
            int[] latest = filled(round);
            WeakReference<int[]> weak = new WeakReference<>(latest);
            synchronized (latest) {
                done.release();
                alarm.acquireUninterruptibly();
                Check.that(Thread.holdsLock(latest) && weak.get() == latest);
            }
            Check.that(Arrays.equals(latest, filled(round)) && Arrays.equals(first, filled(-1)));
        }
    }

    public static void main(String[] args) throws InterruptedException {
        List<Semaphore> alarms = new ArrayList<>();
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            Semaphore alarm = new Semaphore(0);
            alarms.add(alarm);
            threads.add(Thread.ofPlatform().start(() -> sleepAndSwap(alarm)));
        }
        done.acquire(THREADS);
        Random random = new Random(1);
        Object[] lasting = new Object[4096];
        for (int round = 0; round < ROUNDS; round++) {
            for (int i = 0; i < 400; i++)
                sink = lasting[random.nextInt(lasting.length)] = new byte[1000];
            alarms.get(random.nextInt(THREADS)).release();
            done.acquire();
        }
        stops = true;
        alarms.forEach(Semaphore::release);
        for (Thread thread : threads)
            thread.join();
        System.out.println("woke " + ROUNDS + " times");
    }
}
