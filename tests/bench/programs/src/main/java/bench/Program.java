package bench;

/** A piece of work on a real library. The constructor prepares its input, and is not timed. */
public interface Program {
    /** Does the work once and checks it. The result is a digest that is the same on every run and every VM. */
    long run() throws Exception;

    default void check(boolean condition, String what) {
        if (!condition) {
            throw new AssertionError(getClass().getSimpleName() + ": " + what);
        }
    }
}
