/** Every arithmetic, shift, comparison and conversion bytecode, over all pairs of edge values. */
public class Arithmetic {
    static final int[] INTS = {0, 1, -1, 2, -2, 7, -7, 31, 32, 33, 63, 64, 127, 128, -129, 0xffff, 0x10000, 123456789,
        Integer.MAX_VALUE, Integer.MIN_VALUE};
    static final long[] LONGS = {0, 1, -1, 3, -7, 63, 64, 65, 1L << 31, -(1L << 31), 1L << 32, (1L << 53) + 1,
        0x123456789abcdefL, Long.MAX_VALUE, Long.MIN_VALUE};
    static final double[] DOUBLES = {0.0, -0.0, 1, -1, 0.5, -2.5, 1e-40, 3e9, -3e9, 1e19, -1e19, 16777217, 2147483647.5,
        Double.MIN_VALUE, Double.MAX_VALUE, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY};

    static long digest;

    static void add(long value) {
        digest = (digest ^ value) * 0x9e3779b97f4a7c15L + (digest >>> 29);
    }

    static void add(double value) {
        add(Double.doubleToLongBits(value));
    }

    static void add(boolean value) {
        add(value ? 1 : 2);
    }

    static void ints(int a, int b) {
        add(a + b); add(a - b); add(a * b); add(-a); add(~a);
        add(a & b); add(a | b); add(a ^ b); add(a << b); add(a >> b); add(a >>> b);
        add(a < b); add(a <= b); add(a == b); add(a != b); add(a > b); add(a >= b);
        add(a < 0); add(a <= 0); add(a == 0); add(a != 0); add(a > 0); add(a >= 0);
        add((byte) a); add((char) a); add((short) a); add((float) a); add((double) a);
        add(a / 1); add(a / -1); add(a / 2); add(a / -8); add(a / 7); add(a / 1000); add(a / Integer.MIN_VALUE);
        add(a % 1); add(a % -1); add(a % 2); add(a % -8); add(a % 7); add(a % 1000); add(a % Integer.MIN_VALUE);
        add(a * 3); add(a * 8); add(a * -1); add(a << 33); add(a >>> 32); add(a & 0xffffffffL);
        add(Math.min(a, b)); add(Math.max(a, b)); add(Math.abs(a)); add(Integer.compareUnsigned(a, b));
        add(Integer.bitCount(a)); add(Integer.numberOfLeadingZeros(a)); add(Integer.numberOfTrailingZeros(a));
        add(Integer.reverseBytes(a)); add(Integer.rotateLeft(a, b)); add(Integer.reverse(a));
        if (b != 0) {
            add(a / b); add(a % b); add(Math.floorMod(a, b)); add(Integer.divideUnsigned(a, b));
        }
        a++; a -= 128; a += 32767; a -= 32768;
        add(a);
    }

    static void longs(long a, long b) {
        add(a + b); add(a - b); add(a * b); add(-a); add(a & b); add(a | b); add(a ^ b);
        add(a << b); add(a >> b); add(a >>> b); add(a << 65); add(a >>> 64); add(a >> 63);
        add(a < b); add(a <= b); add(a == b); add(a != b); add(a > b); add(a >= b);
        add((int) a); add((float) a); add((double) a); add(a + 0x80000000L); add(a & 0xffffffff00000000L);
        add(a / -1); add(a / 4); add(a / 10); add(a / (1L << 40)); add(a / Long.MIN_VALUE);
        add(a % -1); add(a % 4); add(a % 10); add(a % (1L << 40)); add(a % Long.MIN_VALUE);
        add(Math.multiplyHigh(a, b)); add(Math.unsignedMultiplyHigh(a, b)); add(Long.compare(a, b));
        add(Long.bitCount(a)); add(Long.numberOfLeadingZeros(a)); add(Long.numberOfTrailingZeros(a));
        add(Long.reverseBytes(a)); add(Long.rotateRight(a, (int) b)); add(Math.max(a, b)); add(Math.abs(a));
        if (b != 0) {
            add(a / b); add(a % b); add(Long.remainderUnsigned(a, b));
        }
    }

    static void floats(float a, float b) {
        add(a + b); add(a - b); add(a * b); add(a / b); add(a % b); add(-a); add(a + 0f); add(a * 1f); add(a * 2f);
        add(a < b); add(a <= b); add(a == b); add(a != b); add(a > b); add(a >= b); add(!(a < b)); add(!(a >= b));
        add((int) a); add((long) a); add((char) a); add(Float.floatToIntBits(a));
        add(Math.min(a, b)); add(Math.max(a, b)); add(Math.abs(a)); add(Math.round(a));
    }

    static void doubles(double a, double b) {
        add(a + b); add(a - b); add(a * b); add(a / b); add(a % b); add(-a); add(a + 0.0); add(0.0 - a); add(a * 0.0);
        add(a < b); add(a <= b); add(a == b); add(a != b); add(a > b); add(a >= b); add(!(a > b)); add(!(a <= b));
        add((int) a); add((long) a); add((float) a); add((byte) a);
        add(Math.min(a, b)); add(Math.max(a, b)); add(Math.abs(a)); add(Math.sqrt(a)); add(Math.floor(a));
        add(Math.ceil(a)); add(Math.rint(a)); add(Math.round(a)); add(Math.copySign(1, b == b ? b : 1));
    }

    static long[] round() {
        long[] digests = new long[3];
        digest = 0;
        for (int a : INTS) {
            for (int b : INTS) {
                ints(a, b);
            }
        }
        digests[0] = digest;
        digest = 0;
        for (long a : LONGS) {
            for (long b : LONGS) {
                longs(a, b);
            }
        }
        digests[1] = digest;
        digest = 0;
        for (double a : DOUBLES) {
            for (double b : DOUBLES) {
                floats((float) a, (float) b);
                doubles(a, b);
            }
        }
        digests[2] = digest;
        return digests;
    }

    public static void main(String[] args) {
        long[] first = round();
        System.out.println(java.util.Arrays.toString(first));
        for (int i = Check.rounds(100); i > 0; i--) {
            Check.equal(first, round());
        }
    }
}
