// skip: stress-gc
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassFile;
import java.lang.classfile.Label;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.function.IntSupplier;
import java.util.function.IntUnaryOperator;

/** Code is compiled while it sees only the usual case, and then meets another. */
public class CompiledCode {
    static final int WARM = 300_000;
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();

    static class Node implements Cloneable {
        long weight = 7;
        Node next;

        synchronized long weigh(int[] parts, int index) {
            return weight + parts[index];
        }

        Node copy() throws CloneNotSupportedException {
            return (Node) clone();
        }
    }

    static class Heavy extends Node {
        @Override
        long weigh(int[] parts, int index) {
            System.gc();
            return 1000;
        }
    }

    /** The exception passes through an inlined synchronized method and a block lock, with values in flight. */
    static String underLocks(Node node, int[] parts, int index, double scale) {
        long before = index * 3L;
        Object token = new int[] {index};
        try {
            synchronized (parts) {
                return scale * (before + node.weigh(parts, index)) < 0 ? "negative" : null;
            }
        } catch (RuntimeException thrown) {
            boolean holds = Thread.holdsLock(parts) || node != null && Thread.holdsLock(node);
            return thrown.getClass().getSimpleName() + " " + before + " " + scale + " " + ((int[]) token)[0] + holds;
        }
    }

    static void traps() {
        Node node = new Node();
        int[] parts = {1, 2};
        for (int i = 0; i < WARM; i++) {
            Check.equal(null, underLocks(node, parts, i & 1, 0.5));
        }
        for (int i = 0; i < 40; i++) {
            Check.equal("ArrayIndexOutOfBoundsException 6 1.5 2false", underLocks(node, parts, 2, 1.5));
            Check.equal("NullPointerException 3 2.5 1false", underLocks(null, parts, 1, 2.5));
            Check.equal("negative", underLocks(i < 3 ? new Heavy() : node, parts, 0, -1));
        }
    }

    static int sum(int[] values, int from, int to, int step) {
        int total = 0;
        for (int i = from; i < to; i += 3) {
            values[i + step]++;
            total += values[i];
        }
        return total;
    }

    /** Checks that have left a loop must not fail early, nor be missed. */
    static void hoistedChecks() {
        int[] values = new int[30];
        for (int i = 0; i < WARM / 10; i++) {
            sum(values, 0, 28, 1);
        }
        Check.equal(0, sum(null, 5, 5, 0));
        int[] fresh = new int[30];
        Check.failsAlike(ArrayIndexOutOfBoundsException.class, () -> sum(fresh, 0, 30, 5));
        Check.failsAlike(ArrayIndexOutOfBoundsException.class, () -> sum(fresh, 0, Integer.MAX_VALUE, 0));
        Check.failsAlike(ArrayIndexOutOfBoundsException.class, () -> sum(fresh, 3, 9, Integer.MAX_VALUE));
        System.out.println(Arrays.toString(fresh));
    }

    static synchronized long nestedLoops(Object lock) {
        long total = 0;
        double drift = 0;
        outer:
        for (int i = 0; i < 40; i++) {
            synchronized (lock) {
                for (int j = 0; j < 50; j++) {
                    for (int k = 0; k < 2000; k++) {
                        total += (i ^ j) * k;
                        drift += k * 0.25;
                        if (i > 30 && k == j + 7) {
                            continue outer;
                        }
                    }
                }
            }
        }
        return total + (long) drift;
    }

    static final RuntimeException SIGNAL = new IllegalStateException();

    static int mayThrow(int value) {
        if (value % 3 == 0) {
            throw value % 1000 == 999 ? new ArithmeticException() : SIGNAL;
        }
        return value;
    }

    static long handlers() {
        long total = 0;
        for (int i = 0; i < WARM; i++) {
            try {
                try {
                    total += mayThrow(i);
                } catch (IllegalStateException signal) {
                    total ^= i;
                } finally {
                    total++;
                }
            } catch (ArithmeticException rare) {
                total -= 5;
            }
        }
        return total;
    }

    static int viaSite() throws Throwable {
        return (int) INVOKER.invokeExact();
    }

    static void callSiteChanges() throws Throwable {
        for (int target = 1; target < 4; target++) {
            SITE.setTarget(MethodHandles.constant(int.class, target));
            for (int i = 0; i < WARM; i++) {
                Check.that(viaSite() == target);
            }
        }
    }

    static Object make(String name, int version, Class<?> type, java.util.function.Consumer<java.lang.classfile.ClassBuilder> body)
            throws ReflectiveOperationException {
        return new Check.Loader().define(name, builder -> body.accept(builder
                .withVersion(version, 0)
                .withFlags(ClassFile.ACC_PUBLIC)
                .withInterfaceSymbols(type.describeConstable().get())
                .withMethodBody(INIT_NAME, MTD_void, ClassFile.ACC_PUBLIC,
                        code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_())))
                .getConstructor().newInstance();
    }

    /** Before Java 9 a class may write its final fields anywhere. */
    static void finalThatChanges() throws ReflectiveOperationException {
        ClassDesc self = ClassDesc.of("Old");
        var counter = (IntSupplier) make("Old", ClassFile.JAVA_8_VERSION, IntSupplier.class, builder -> builder
                .withField("COUNT", CD_int, ClassFile.ACC_STATIC | ClassFile.ACC_FINAL)
                .withMethodBody("getAsInt", MethodTypeDesc.of(CD_int), ClassFile.ACC_PUBLIC, code -> code
                        .getstatic(self, "COUNT", CD_int).iconst_1().iadd().dup()
                        .putstatic(self, "COUNT", CD_int).ireturn()));
        for (int i = 1; i < WARM; i++) {
            Check.that(counter.getAsInt() == i);
        }
    }

    static void loopWithTwoEntries() throws ReflectiveOperationException {
        var steps = (IntUnaryOperator) make("Tangle", ClassFile.JAVA_8_VERSION, IntUnaryOperator.class, builder -> builder
                .withMethodBody("applyAsInt", MethodTypeDesc.of(CD_int, CD_int), ClassFile.ACC_PUBLIC, code -> {
                    Label first = code.newLabel(), second = code.newLabel();
                    code.iconst_0().istore(2).iload(1).iconst_1().iand().ifeq(second)
                            .labelBinding(first).iinc(2, 3)
                            .labelBinding(second).iinc(2, 1).iinc(1, -1).iload(1).ifgt(first)
                            .iload(2).ireturn();
                }));
        for (int i = 0; i < WARM; i++) {
            int count = 1 + (i == WARM - 1 ? 1_000_000 : i % 6);
            Check.that(steps.applyAsInt(count) == 4 * count - (count % 2 == 0 ? 3 : 0));
        }
    }

    /** No branch goes back, and yet the thread must stop for a collection. */
    static void loopOfHandlers() throws Exception {
        var spin = (Runnable) make("Spin", ClassFile.JAVA_8_VERSION, Runnable.class, builder -> builder
                .withMethodBody("run", MTD_void, ClassFile.ACC_PUBLIC, code -> {
                    Label again = code.newLabel(), end = code.newLabel();
                    code.aconst_null().labelBinding(again).athrow().labelBinding(end)
                            .exceptionCatchAll(again, end, again);
                }));
        Thread.ofPlatform().daemon().start(spin);
        Thread.sleep(50);
        System.gc();
    }

    static int library(int round) throws CloneNotSupportedException {
        String text = "The quick brown fox jumps".substring(round % 25) + (round % 97 == 0 ? "\u20ac" : "\u00e9");
        Node node = new Node();
        node.next = new Node();
        Object[] things = {text, round % 89 == 0 ? node : "other"};
        String[] strings = new String[2];
        try {
            System.arraycopy(things.clone(), 0, strings, 0, 2);
            System.arraycopy(new byte[8], round % 11 - 1, new byte[8], 0, round % 3);
        } catch (ArrayStoreException | IndexOutOfBoundsException thrown) {
            text += thrown.getClass().getSuperclass().getName();
        }
        return Arrays.hashCode(new int[] {
            text.hashCode(), text.indexOf('o'), text.indexOf("own"), text.compareTo("fox"), Arrays.hashCode(strings),
            Arrays.hashCode(text.getBytes(StandardCharsets.UTF_8)), new String(text.toCharArray()).hashCode(),
            Arrays.mismatch(text.toCharArray(), "own fox jumped".toCharArray()), Arrays.copyOf(strings, 3).length,
            node.copy().next == node.next ? 1 : 0, Runnable.class.getSuperclass() == null ? 1 : 0,
            MethodHandles.lookup().lookupClass().getName().hashCode(),
            Thread.State.values()[round % 6].name().length(), Arrays.hashCode(new byte[] {1, 2, 3, 4, 5}.clone())
        });
    }

    /** Counters that end at the edges of the ints, and a check that fails in each of an unrolled loop's turns. */
    static long strides(int from, int to, long[] values) {
        long total = 0;
        for (int i = from; i < to; i++) {
            total = total * 31 + i;
        }
        for (int i = to; i > from; i--) {
            total = total * 31 + i;
        }
        for (int i = 39; i >= 0; i -= 2) {
            values[i] += total;
            total += 1000 / (i - to);
        }
        return total;
    }

    static void unrolledLoops() {
        long[] values = new long[40];
        for (int i = 0; i < WARM / 20; i++) {
            strides(0, 100, values);
        }
        for (int i = 0; i < 10; i++) {
            int count = i;
            System.out.println(strides(Integer.MAX_VALUE - count, Integer.MAX_VALUE, values) + " "
                    + strides(Integer.MIN_VALUE, Integer.MIN_VALUE + count, values));
            Check.failsAlike(ArithmeticException.class, () -> strides(0, 2 * count + 1, values));
        }
        System.out.println(Arrays.hashCode(values));
    }

    static int risky(int[] values, Object thing, int i) {
        return values[i % 5] / (i % 7) + ((String) thing).length();
    }

    /** Only the handlers that ignore their exceptions can do without them. */
    static String ignoredExceptions() {
        int[] values = {10, 20, 30, 40};
        long total = 0;
        String message = null;
        for (int i = 0; i < WARM; i++) {
            try {
                try {
                    total += risky(i % 11 == 0 ? null : values, i % 3 == 0 ? values : "four", i);
                } catch (IndexOutOfBoundsException ignored) {
                    total ^= 1;
                } catch (ArithmeticException used) {
                    message = used.getClass().getName();
                } catch (ClassCastException ignored) {
                    total *= 3;
                }
            } catch (RuntimeException ignored) {
                total -= i;
            }
        }
        return total + message;
    }

    /** U+0100 after U+4100 holds the bytes of U+0041 at an odd place. */
    static int wideSearches(int round) {
        char[] units = new char[round % 70 + 1];
        for (int i = 0; i < units.length; i++) {
            units[i] = "\u4100\u0100A\u0141B\u4200".charAt((i * i + round / 70) % 6);
        }
        String text = new String(units, 1, units.length - 1) + '\u0100';
        text.getChars(round % 2, text.length(), units, 0);
        return Arrays.hashCode(new int[] {
            text.indexOf("A"), text.indexOf("AB"), text.indexOf("\u0141B"), text.indexOf("\u0100A", round % 80),
            text.indexOf("B", round % 9), text.indexOf("\u4200\u0100"), Arrays.hashCode(units)
        });
    }

    public static void main(String[] args) throws Throwable {
        traps();
        hoistedChecks();
        System.out.println(nestedLoops(new Object()) + " " + Thread.holdsLock(CompiledCode.class));
        System.out.println(handlers());
        unrolledLoops();
        System.out.println(ignoredExceptions());
        callSiteChanges();
        finalThatChanges();
        loopWithTwoEntries();
        long digest = 0;
        for (int i = 0; i < WARM / 5; i++) {
            digest = digest * 31 + library(i) + wideSearches(i);
        }
        System.out.println(digest);
        loopOfHandlers();
    }
}
