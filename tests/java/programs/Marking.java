import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.IntSupplier;

/** Threads hide old objects from a concurrent marker in every way that Java has, and nothing calls System.gc(). */
// options: -Xmx48m
public class Marking {
    static final int CELLS = Check.rounds(40_000), THREADS = 3;
    static final AtomicReferenceArray<Cell> shared = new AtomicReferenceArray<>(CELLS);
    static final AtomicInteger finalized = new AtomicInteger();
    static volatile Object sink;

    static final class Cell {
        final int id;
        final int[] body;
        final String name;
        final WeakReference<int[]> alias;
        IntSupplier foreign;
        Cell hidden;

        Cell(int id) {
            this.id = id;
            body = new int[1 + (id % 997 == 0 ? 9000 : id % 23)];
            body[body.length - 1] = id;
            name = id % 16 == 0 ? ("cell" + id % 4096).intern() : null;
            alias = id % 4 == 0 ? new WeakReference<>(body) : null;
            if (id % 4001 == 0) {
                foreign = (IntSupplier) Proxy.newProxyInstance(
                        new ClassLoader() {}, new Class<?>[] {IntSupplier.class}, (_, _, _) -> id);
            }
        }

        void check() {
            Check.that(body[body.length - 1] == id && (alias == null || alias.get() == body));
            Check.that(name == null || name == ("cell" + id % 4096).intern());
            Check.that(foreign == null || foreign.getAsInt() == id);
        }
    }

    static final class Finalizable {
        static final AtomicReferenceArray<WeakReference<Finalizable>> watchers = new AtomicReferenceArray<>(20_000);
        final Cell cell = new Cell(7);
        final String name = ("last" + finalized.get() % 64).intern();
        volatile boolean isFinalized;

        /** A weak reference never gives an object that has been finalized. */
        static Finalizable watchedAt(int index) {
            Finalizable made = new Finalizable();
            WeakReference<Finalizable> before = watchers.getAndSet(index % watchers.length(), new WeakReference<>(made));
            Finalizable other = before == null ? null : before.get();
            Check.that(other == null || !other.isFinalized && other.cell.id == 7);
            return made;
        }

        @Override
        @SuppressWarnings("removal")
        protected void finalize() {
            isFinalized = true;
            try {
                cell.check();
                Check.that(name == new String(name).intern());
            } catch (Throwable broken) {
                broken.printStackTrace();
            }
            shared.set(finalized.get() % CELLS, cell);
            finalized.incrementAndGet();
        }
    }

    static void mutate(Random random, int steps) {
        Cell[] own = new Cell[1000];
        List<WeakReference<Cell>> weak = new ArrayList<>();
        Object[] mortal = new Object[20_000];
        Cell held = new Cell(1);
        for (int step = 0; step < steps; step++) {
            int index = random.nextInt(CELLS);
            held = shared.getAndSet(index, held);
            held.check();
            switch (random.nextInt(8)) {
                case 0 -> {
                    if (weak.size() < 1000) {
                        weak.add(new WeakReference<>(held));
                    } else {
                        weak.set(index % 1000, new WeakReference<>(held));
                    }
                    held = new Cell(random.nextInt(1 << 30));
                }
                case 1 -> {
                    Cell revived = weak.isEmpty() ? null : weak.get(index % weak.size()).get();
                    held = revived == null ? held : revived;
                }
                case 2 -> {
                    Cell last = own[own.length - 1];
                    System.arraycopy(own, 0, own, 1, own.length - 1);
                    own[0] = held;
                    held = last == null ? new Cell(step) : last;
                }
                case 3 -> {
                    Cell wrapper = new Cell(step), inner = held.hidden;
                    held.hidden = null;
                    wrapper.hidden = held;
                    held = inner == null ? wrapper : inner;
                }
                case 4 -> mortal[index % mortal.length] = step % 4 == 0 ? Finalizable.watchedAt(index) : null;
                default -> sink = step % 5000 == 0 ? new Cell[100_000] : new byte[200];
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        Object[] doomed = {new Object(), new Object(), new Finalizable()};
        List<Reference<?>> references = List.of(new WeakReference<>(doomed[0], queue),
                new PhantomReference<>(doomed[1], queue), new WeakReference<>(doomed[2], queue));
        for (int i = 0; i < CELLS; i++) {
            shared.set(i, new Cell(i));
        }
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            Random random = new Random(i);
            Thread.Builder builder = i == 0 ? Thread.ofVirtual() : Thread.ofPlatform();
            threads.add(builder.start(() -> mutate(random, Check.rounds(1_000_000))));
        }
        for (Thread thread : threads) {
            thread.join();
        }

        // These are old by now, and only the growth of the old space has them collected.
        Arrays.fill(doomed, null);
        Object[] ring = new Object[200];
        for (int enqueued = 0, i = 0; enqueued < references.size() || finalized.get() == 0; i++) {
            ring[i % ring.length] = new byte[i % 64 == 0 ? 600_000 : 50_000];
            enqueued += queue.poll() == null ? 0 : 1;
        }
        for (int i = 0; i < CELLS; i++) {
            shared.get(i).check();
        }
        System.out.println(references.stream().allMatch(reference -> reference.refersTo(null)));
    }
}
