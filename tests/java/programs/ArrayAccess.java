import java.lang.reflect.Array;
import java.util.Arrays;

/** Array creation, loads, stores, copies and casts, with each way in which they fail. */
public class ArrayAccess {
    static long storeAndLoad(int value) {
        boolean[] z = {value > 0};
        byte[] b = {1, (byte) value};
        char[] c = {1, (char) value};
        short[] s = {1, (short) value};
        int[] i = {1, value};
        long[] j = {1, (long) value << 20};
        float[] f = {1, value};
        double[] d = {1, value};
        b[1]++; c[1]++; s[1]++; i[1]++; j[1]++; f[1]++; d[1]++;
        return (z[0] ? 1 : 0) + b[1] + c[1] + s[1] + i[1] + j[1] + (long) f[1] + (long) d[1] + b[0] + s[0];
    }

    static void copies() {
        for (int length = 0; length < 70; length += 3) {
            for (int shift = -2; shift <= 2; shift++) {
                byte[] bytes = new byte[80];
                long[] longs = new long[80];
                Object[] objects = new Object[80];
                for (int i = 0; i < 80; i++) {
                    objects[i] = longs[i] = bytes[i] = (byte) i;
                }
                for (Object array : new Object[] {bytes, longs, objects}) {
                    System.arraycopy(array, 4, array, 4 + shift, length);
                }
                for (int i = 0; i < 80; i++) {
                    long expected = i >= 4 + shift && i < 4 + shift + length ? i - shift : i;
                    Check.that(bytes[i] == expected && longs[i] == expected && (Long) objects[i] == expected);
                }
            }
        }
        String[] partly = new String[3];
        Check.fails(ArrayStoreException.class, () -> System.arraycopy(new Object[] {"a", 1, "c"}, 0, partly, 0, 3));
        Check.equal(new String[] {"a", null, null}, partly);
    }

    /** Large enough to be copied in several steps. */
    static void overlappingCopies() {
        int[] numbers = new int[700_000];
        Object[] texts = new Object[numbers.length];
        for (int i = 0; i < numbers.length; i++) numbers[i] = i;
        for (int i = 0; i < texts.length; i += 100_001) texts[i] = "at " + i;
        for (Object array : new Object[] {numbers, texts}) {
            System.arraycopy(array, 0, array, 7, numbers.length - 7);
            System.arraycopy(array, 11, array, 2, numbers.length - 11);
        }
        System.out.println(Arrays.hashCode(numbers.clone()) + " " + Arrays.hashCode(texts.clone()));
    }

    public static void main(String[] args) {
        long sum = 0;
        for (int i = Check.rounds(20000); i >= 0; i--) {
            sum = sum * 3 + storeAndLoad(i * 127 - 40000);
        }
        System.out.println(sum);
        copies();

        int minus = -1;
        int[] three = new int[3];
        Object[] strings = new String[1];
        Check.failsAlike(ArrayIndexOutOfBoundsException.class, () -> three[3]++);
        Check.failsAlike(ArrayIndexOutOfBoundsException.class, () -> three[minus] = 1);
        Check.failsAlike(ArrayIndexOutOfBoundsException.class, () -> strings[Integer.MIN_VALUE] = 1);
        Check.failsAlike(ArrayStoreException.class, () -> strings[0] = 1);
        Check.failsAlike(NegativeArraySizeException.class, () -> Arrays.hashCode(new long[minus]));
        Check.failsAlike(NegativeArraySizeException.class, () -> Arrays.hashCode(new String[minus]));
        Check.failsAlike(NegativeArraySizeException.class, () -> Arrays.hashCode(new int[0][minus]));
        Check.fails(OutOfMemoryError.class, () -> Arrays.hashCode(new long[Integer.MAX_VALUE]));
        Check.failsAlike(ArrayIndexOutOfBoundsException.class, () -> System.arraycopy(three, 1, three, 0, 3));
        Check.failsAlike(ArrayIndexOutOfBoundsException.class, () -> System.arraycopy(three, 0, three, -1, 1));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> System.arraycopy(three, 1, three, 1, 0x7fffffff));
        Check.failsAlike(ArrayStoreException.class, () -> System.arraycopy(three, 0, new long[3], 0, 0));
        Check.fails(ArrayStoreException.class, () -> System.arraycopy("", 0, three, 0, 0));
        Check.fails(NullPointerException.class, () -> System.arraycopy(null, 0, three, 0, 0));

        System.out.println(Arrays.deepToString(new int[2][1][2]) + Arrays.deepToString(new String[2][0][5]));
        System.out.println(Arrays.deepToString(new double[1][2][]));
        Object[] samples = {three, strings, new int[1][1], new Runnable[0], new Integer[0][0], "", null};
        for (Object o : samples) {
            System.out.println(Arrays.toString(new boolean[] {o instanceof Object[], o instanceof Cloneable,
                o instanceof java.io.Serializable[], o instanceof int[], o instanceof Number[][],
                o instanceof Comparable<?>[], o instanceof Object[][], o instanceof CharSequence}));
        }
        Check.that(strings.clone() != strings && strings.clone().getClass() == String[].class);
        Check.equal(long[][].class, Array.newInstance(long.class, 2, 3).getClass());
        Array.setByte(three, 0, (byte) -3);
        Check.equal(-3.0, Array.getDouble(three, 0));
        Check.fails(IllegalArgumentException.class, () -> Array.getShort(three, 0));
        Check.fails(IllegalArgumentException.class, () -> Array.set(strings, 0, 1));
        Check.fails(IllegalArgumentException.class, () -> Array.newInstance(void.class, 1));
        overlappingCopies();
    }
}
