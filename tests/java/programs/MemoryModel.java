import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Litmus tests: two threads race over many fresh states, and no state may end in a forbidden outcome. */
public class MemoryModel {
    static final VarHandle X = handle("x");
    static final VarHandle Y = handle("y");

    static VarHandle handle(String name) {
        try {
            return MethodHandles.lookup().findVarHandle(State.class, name, int.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static final class Frozen {
        final int value;
        final int[] array;

        Frozen(int value) {
            this.value = value;
            array = new int[] {value};
        }
    }

    static final class State {
        int x, y;
        volatile int a, b;
        volatile long wide;
        final byte[] bytes = new byte[2];
        Frozen frozen;
        int first, second;
    }

    /** The threads meet before each short stretch of states, so that they stay close enough to race. */
    static void race(String name, Consumer<State> one, Consumer<State> other, Predicate<State> forbidden)
            throws InterruptedException {
        State[] states = Stream.generate(State::new).limit(Check.rounds(30_000)).toArray(State[]::new);
        AtomicInteger arrivals = new AtomicInteger();
        Thread[] threads = Stream.of(one, other).map(actor -> Thread.ofPlatform().start(() -> {
            for (int i = 0; i < states.length; i++) {
                if (i % 64 == 0) {
                    arrivals.incrementAndGet();
                    for (int spins = 0; arrivals.get() < (i / 64 + 1) * 2 && spins < 2000; spins++) {
                        Thread.onSpinWait();
                    }
                }
                actor.accept(states[i]);
            }
        })).toArray(Thread[]::new);
        for (Thread thread : threads) {
            thread.join();
        }
        Check.equal(name + ": 0", name + ": " + Stream.of(states).filter(forbidden).count());
    }

    static volatile boolean stop;

    static void progresses(Runnable loop, Runnable signal) throws InterruptedException {
        Thread thread = Thread.ofPlatform().start(loop);
        Thread.sleep(Check.rounds(100));
        signal.run();
        thread.join();
    }

    public static void main(String[] args) throws Exception {
        Predicate<State> bothEarly = s -> s.first == 0 && s.second == 0;
        Predicate<State> flagWithoutData = s -> s.first == 1 && s.second == 0;
        race("volatile store buffering", s -> { s.a = 1; s.first = s.b; }, s -> { s.b = 1; s.second = s.a; }, bothEarly);
        race("handle store buffering", s -> { X.setVolatile(s, 1); s.first = (int) Y.getVolatile(s); },
                s -> { Y.setVolatile(s, 1); s.second = (int) X.getVolatile(s); }, bothEarly);
        race("fenced store buffering", s -> { s.x = 1; VarHandle.fullFence(); s.first = s.y; },
                s -> { s.y = 1; VarHandle.fullFence(); s.second = s.x; }, bothEarly);
        race("volatile message", s -> { s.x = 1; s.a = 1; },
                s -> { s.y = s.x; s.first = s.a; s.second = s.x; }, flagWithoutData);
        race("acquired message", s -> { s.x = 1; Y.setRelease(s, 1); },
                s -> { s.second = s.x; s.first = (int) Y.getAcquire(s); s.second = s.x; }, flagWithoutData);
        race("locked message", s -> { s.x = 1; synchronized (s) { s.y = 1; } },
                s -> { s.second = s.x; synchronized (s) { s.first = s.y; } s.second = s.x; }, flagWithoutData);
        race("opaque coherence", s -> X.setOpaque(s, 1),
                s -> { s.first = (int) X.getOpaque(s); s.second = (int) X.getOpaque(s); }, flagWithoutData);
        race("load buffering", s -> { s.first = s.a; s.b = 1; }, s -> { s.second = s.b; s.a = 1; },
                s -> s.first == 1 && s.second == 1);
        race("final fields", s -> s.frozen = new Frozen(7),
                s -> { Frozen seen = s.frozen; s.first = seen == null ? 14 : seen.value + seen.array[0]; },
                s -> s.first != 14);
        race("long atomicity", s -> s.wide = -1, s -> s.first = Long.bitCount(s.wide), s -> s.first % 64 != 0);
        race("word tearing", s -> s.bytes[0] = 1, s -> s.bytes[1] = 1, s -> s.bytes[0] + s.bytes[1] != 2);
        Consumer<State> lockedAdd = s -> { synchronized (s) { s.x++; } };
        race("mutual exclusion", lockedAdd, lockedAdd, s -> s.x != 2);
        Consumer<State> atomicAdd = s -> X.getAndAdd(s, 1);
        race("atomic addition", atomicAdd, atomicAdd, s -> s.x != 2);
        race("one winner", s -> s.first = X.compareAndSet(s, 0, 1) ? 1 : 0,
                s -> s.second = X.compareAndSet(s, 0, 2) ? 1 : 0, s -> s.first + s.second != 1);
        race("one hash", s -> s.first = s.hashCode(), s -> { synchronized (s) { s.second = s.hashCode(); } },
                s -> s.first != s.second);

        progresses(() -> { while (!stop) { continue; } }, () -> stop = true);
        State state = new State();
        progresses(() -> { while ((int) X.getOpaque(state) == 0) { continue; } }, () -> X.setOpaque(state, 1));
    }
}
