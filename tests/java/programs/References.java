import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;

/** Soft, weak, final and phantom references, each cleared in its turn. */
// options: -Xmx48m
public class References {
    static volatile Object resurrected;
    static volatile boolean cleaned;

    static class Finalized {
        final int[] payload = {42};

        @Override
        @SuppressWarnings("removal")
        protected void finalize() {
            resurrected = this;
        }
    }

    static class Guarded {
        Guarded(boolean allowed) {
            this(1 / (allowed ? 1 : 0));
        }

        private Guarded(int checked) {
            throw new IllegalStateException("after Object's constructor");
        }
    }

    static class Intruder extends Guarded {
        static final java.util.concurrent.atomic.AtomicInteger FINALIZED = new java.util.concurrent.atomic.AtomicInteger();

        Intruder(boolean allowed) {
            super(allowed);
        }

        @Override
        @SuppressWarnings("removal")
        protected void finalize() {
            FINALIZED.incrementAndGet();
        }
    }

    @SuppressWarnings("removal")
    static void onlyWhatReachedObjectsConstructorIsFinalized() throws InterruptedException {
        int rounds = Check.rounds(3000);
        for (int i = 0; i < rounds; i++) {
            Check.fails(ArithmeticException.class, () -> new Intruder(false));
            Check.fails(IllegalStateException.class, () -> new Intruder(true));
        }
        Check.collectUntil(() -> Intruder.FINALIZED.get() >= rounds);
        System.runFinalization();
        Check.equal(rounds, Intruder.FINALIZED.get());
    }

    public static void main(String[] args) throws Exception {
        var queue = new ReferenceQueue<Object>();
        Object held = new Object();
        var alive = new WeakReference<>(held, queue);
        var dead = new WeakReference<>(new Object(), queue);
        Check.collectUntil(() -> dead.refersTo(null));
        Check.that(queue.remove() == dead && alive.get() == held && queue.poll() == null);

        Object object = new Finalized();
        var weak = new WeakReference<>(object);
        var phantom = new PhantomReference<>(object, queue);
        object = null;
        Check.collectUntil(() -> resurrected != null);
        Check.that(weak.get() == null && phantom.refersTo(resurrected) && queue.poll() == null);
        Check.equal(42, ((Finalized) resurrected).payload[0]);
        resurrected = null;
        Check.collectUntil(() -> phantom.refersTo(null));
        Check.that(queue.remove() == phantom && resurrected == null);

        Object unread = new Object();
        var watched = new WeakReference<>(unread);
        System.gc();
        Check.that(Boolean.getBoolean("small") || watched.get() != null); // an interpreted frame keeps all its locals
        Cleaner.create().register(new Object(), () -> cleaned = true);
        Check.collectUntil(() -> cleaned);
        var interned = new WeakReference<>(new StringBuilder("not a ").append("literal").toString().intern());
        Check.collectUntil(() -> interned.refersTo(null));

        List<SoftReference<byte[]>> cache = new ArrayList<>();
        cache.add(new SoftReference<>(new byte[100]));
        System.gc();
        Check.that(cache.get(0).get() != null);
        for (int i = 0; i < 100; i++) {
            cache.add(new SoftReference<>(new byte[2 << 20]));
        }
        Check.that(cache.get(1).get() == null);
        Reference.reachabilityFence(held);
        onlyWhatReachedObjectsConstructorIsFinalized();
    }
}
